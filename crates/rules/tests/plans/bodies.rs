//! No spelling of a body escapes a rule that reads it.

use http::{HeaderMap, Method, Uri};
use tollgate_rules::{PlanError, RequestInfo, RuleSet, Visibility};

use crate::support::with_one_rule;

const MULTIPART: (&str, &str) = ("content-type", "multipart/form-data; boundary=\"B\"");

struct Post<'a> {
    target: &'a str,
    headers: &'a [(&'static str, &'a str)],
    body: &'a [u8],
}

impl Post<'_> {
    fn of(body: &[u8]) -> Post<'_> {
        Post {
            target: "/",
            headers: &[],
            body,
        }
    }

    /// Plans as a front end does. It gives `identity*cost` for each key, and whether the body was read.
    fn run(&self, settings: &str, rule: &str) -> (Result<String, PlanError>, bool) {
        let rules = RuleSet::parse(&with_one_rule(settings, rule)).unwrap();
        let mut headers = HeaderMap::new();
        for (name, value) in self.headers {
            headers.append(*name, value.parse().unwrap());
        }
        let uri: Uri = self.target.parse().unwrap();
        let mut request = RequestInfo::new(&Method::POST, &uri, &headers);
        request.peer = Some([10, 0, 0, 1].into());
        request.body = rules.body_limit(&request).map(|_| self.body);
        let keys = rules.plan(&request).map(|plan| {
            let mut keys = Vec::new();
            for step in &plan.steps {
                keys.push(format!(
                    "{}*{}",
                    step.key.identity().unwrap(),
                    step.parts[0].cost
                ));
            }
            keys.sort();
            keys.join(" ")
        });
        (keys, request.body.is_some())
    }

    fn keys(&self, rule: &str) -> Result<String, PlanError> {
        self.run("", rule).0
    }
}

fn json_keys(body: &[u8]) -> String {
    let keys = Post::of(body).keys("by = ['json:/u/id']").unwrap();
    keys.replace("json./u/id=", "").replace("*1", "")
}

#[test]
fn every_spelling_of_a_json_field_has_one_key() {
    let deep = format!(
        r#"{{"x":{}{},"u":{{"id":42}}}}"#,
        "[".repeat(100_000),
        "]".repeat(100_000)
    );
    for body in [
        r#"{"u":{"id":42}}"#,
        r#"{"u":{"id":"42"}}"#,
        r#"{"u":{"id":4.20e1}}"#,
        r#"{"u":{"id":["42"]}}"#,
        r#"{"\u0075":{"i\u0064":"\u00342"}}"#,
        r#"{"U":{"ID":42}}"#,
        r#"{"id":1,"x":{"u":{"id":2}},"s":"\"u\":{\\","u":{"id":42,"id":null}}"#,
        "\u{feff} \r\n{\"u\":{\"id\":42}} trailing {",
        "{\"x\":NaN,\"y\":-Infinity,\"z\":\"\\ud800\n\",\"u\":{\"id\":42}}",
        "/* a */ {x:'\"', // b\n u:{'id':42,},}",
        &deep,
    ] {
        assert_eq!(json_keys(body.as_bytes()), "42", "{body:.80}");
    }
    for text in [r#"{"u":{"id":42}}"#, "\u{feff}{\"u\":{\"id\":42}}"] {
        let utf32 = || text.chars().map(u32::from);
        let bodies: [Vec<u8>; 4] = [
            text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            utf32().flat_map(u32::to_le_bytes).collect(),
            utf32().flat_map(u32::to_be_bytes).collect(),
        ];
        for body in bodies {
            assert_eq!(json_keys(&body), "42", "{body:?}");
        }
    }
    assert_eq!(json_keys(br#"{"u":{"id":"\ud83d\ude00"}}"#), "%F0%9F%98%80");
    let by_index = Post::of(br#"[[1,2],{"a/b":true}]"#).keys("by = ['json:/1/a~1b']");
    assert_eq!(by_index.unwrap(), "json./1/a%7E1b=true*1");
}

#[test]
fn a_repeated_json_field_counts_under_each_value_that_a_backend_could_take() {
    for (body, expected) in [
        (r#"{"u":{"id":1,"id":2,"id":3}}"#, "1 3"),
        (r#"{"u":{"id":1},"u":{"id":2},"u":{}}"#, "1 2"),
        (r#"{"u":{"ID":1,"id":2,"Id":3}}"#, "1 2 3"),
        (r#"{"u":{"id":1},"cut"#, "ip=10.0.0.1 1"),
        (r#"{"u":{"id":null}}"#, "ip=10.0.0.1"),
        ("not json", "ip=10.0.0.1"),
        ("", "ip=10.0.0.1"),
    ] {
        assert_eq!(json_keys(body.as_bytes()), expected, "{body}");
    }
    let post = Post {
        headers: &[("k", "a"), ("k", "b")],
        ..Post::of(br#"{"m":1,"m":2}"#)
    };
    let keys = post.keys("by = ['header:k', 'json:/m']").unwrap();
    assert_eq!(keys.split(' ').count(), 4, "{keys}");

    let many = format!("{{\"m\":{:?}}}", (0..17).collect::<Vec<_>>());
    let keys = Post::of(many.as_bytes()).keys("by = ['json:/m']");
    assert_eq!(keys, Err(PlanError::AmbiguousBody));
}

#[test]
fn when_applies_to_json_that_cannot_be_read() {
    for (body, applies) in [
        (r#"{"model":"large-1"}"#, true),
        (r#"{"model":"large-1","model":"small"}"#, true),
        (r#"{"model":"small","model":"large-1"}"#, true),
        (r#"{"model"="large-1"}"#, true),
        (r#"{"model":"small"}"#, false),
        ("{}", false),
        ("", false),
    ] {
        let keys = Post::of(body.as_bytes()).keys("when = { 'json:/model' = ['large-*'] }");
        assert_eq!(!keys.unwrap().is_empty(), applies, "{body}");
    }
}

#[test]
fn an_estimate_is_the_highest_value_and_never_below_the_cost() {
    for (value, cost) in [
        ("500", 500_u64),
        ("499.5", 500),
        (r#""5e2""#, 500),
        (r#""5_00""#, 500),
        (r#"500,"n":20"#, 500),
        (r#"20,"n":500"#, 500),
        ("1e300", 1_000_000_000_000_000),
        ("3", 10),
        ("-500", 10),
        (r#""lots""#, 10),
        ("null", 10),
    ] {
        let body = format!(r#"{{"n":{value}}}"#);
        let keys = Post::of(body.as_bytes()).keys("cost = 10\nestimate_from = 'json:/n'");
        assert_eq!(keys.unwrap(), format!("ip=10.0.0.1*{cost}"), "{body}");
    }
}

#[test]
fn a_form_field_is_found_wherever_a_backend_takes_it_from() {
    let multipart = "--B\r\nContent-Disposition: form-data; name=\"x\"; filename=\"email\"\r\n\r\nno\r\n\
                     --B\r\ncontent-disposition: form-data; name=email\r\n\r\nA@b\r\n--B--\r\n";
    let with_line_feeds = multipart.replace('\r', "");
    for (target, headers, body) in [
        ("/", &[][..], "x=1&email=+A%40B+"),
        ("/", &[("content-type", "text/plain")], "%65mail=a@b"),
        ("/", &[], "[EMAIL]=a@b"),
        ("/", &[], r#"{"email":"a@b"}"#),
        ("/?email=a@b", &[], ""),
        ("/", &[MULTIPART], multipart),
        ("/", &[MULTIPART], &with_line_feeds),
    ] {
        let body = body.as_bytes();
        let keys = Post {
            target,
            headers,
            body,
        }
        .keys("by = ['lowercase:form:email']");
        assert_eq!(keys.unwrap(), "form.email=a@b*1", "{}", body.escape_ascii());
    }
    let post = Post {
        target: "/?e=4",
        ..Post::of(b"e=1&e=2&e=3")
    };
    assert_eq!(
        post.keys("by = ['form:e']").unwrap(),
        "form.e=1*1 form.e=3*1 form.e=4*1"
    );
}

#[test]
fn a_multipart_form_that_backends_read_differently_is_refused() {
    let part =
        |head: &str| format!("--B\r\nContent-Disposition: form-data{head}\r\n\r\nv\r\n--B--");
    let two_boundaries = (
        "content-type",
        "multipart/form-data; boundary=A; boundary=B",
    );
    for (header, body, expected) in [
        (two_boundaries, part("; name=e"), PlanError::AmbiguousBody),
        (
            MULTIPART,
            part("; name*=utf-8''e"),
            PlanError::AmbiguousBody,
        ),
        (MULTIPART, part(";\r\n name=e"), PlanError::AmbiguousBody),
        (
            MULTIPART,
            format!("x{}", part("; name=e")),
            PlanError::AmbiguousBody,
        ),
        (
            MULTIPART,
            part("; name=e\r\nContent-Transfer-Encoding: base64"),
            PlanError::EncodedBody,
        ),
    ] {
        let post = Post {
            headers: &[header],
            ..Post::of(body.as_bytes())
        };
        assert_eq!(post.keys("by = ['form:e']"), Err(expected), "{body}");
    }
}

#[test]
fn a_body_is_read_only_if_a_rule_needs_it_and_can_read_it() {
    let rule = "paths = ['/a']\nby = ['form:e']\nwhen = { 'query:q' = ['1'] }";
    let too_large = Err(PlanError::LargeBody { max_bytes: 4 });
    let encoded = Err(PlanError::EncodedBody);
    let gzip = ("content-encoding", "identity, GZIP");
    let ebcdic = ("content-type", "text/plain; charset=ibm037");
    for (target, headers, body, expected, is_read) in [
        ("/a?q=1", &[][..], "e=12", Ok("form.e=12*1"), true),
        ("/a?q=1", &[], "e=123", too_large, true),
        (
            "/a?q=1",
            &[("content-length", "5")],
            "e=123",
            too_large,
            false,
        ),
        ("/a?q=1", &[gzip], "e=1", encoded, false),
        ("/a?q=1", &[ebcdic], "e=1", encoded, false),
        ("/a?q=2", &[gzip], "e=123", Ok(""), false),
        ("/b?q=1", &[], "e=123", Ok(""), false),
    ] {
        let post = Post {
            target,
            headers,
            body: body.as_bytes(),
        };
        let expected = (expected.map(str::to_owned), is_read);
        assert_eq!(
            post.run("max_body = 4", rule),
            expected,
            "{target} {headers:?}"
        );
        let (in_shadow, _) = post.run("max_body = 4", &format!("{rule}\nshadow = true"));
        assert!(in_shadow.is_ok(), "{target} {headers:?}");
    }
}

#[test]
fn forward_auth_refuses_a_rule_that_reads_the_body() {
    for (settings, rule) in [
        ("", "by = ['lowercase:form:e']"),
        ("", "when = { 'json:/m' = ['a'] }"),
        ("", "estimate_from = 'json:/n'"),
        ("client = ['json:/user']", ""),
    ] {
        let rules = RuleSet::parse(&with_one_rule(settings, rule)).unwrap();
        let error = rules.check_usable(Visibility::RequestsOnly).unwrap_err();
        assert!(
            error.cause.contains("\"r\"") && error.cause.contains("sees bodies"),
            "{error}"
        );
    }
}
