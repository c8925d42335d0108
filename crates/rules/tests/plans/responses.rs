//! `[response]` and `header_suffix`.

use http::HeaderMap;
use tollgate_rules::{CorsAccess, DenialValues, RuleSet};

const RULE: &str = "[[rules]]\nname = 'a'\nlimits = ['1/s']\n";

#[test]
fn origins_are_read_as_people_type_them() {
    for (typed, sent, is_listed) in [
        (
            " HTTPS://App.Example.COM/ ",
            "https://app.example.com",
            true,
        ),
        ("https://a.test:443", "https://a.test", true),
        ("http://a.test:80/", "http://a.test", true),
        ("http://[0:0::1]:3000", "http://[::1]:3000", true),
        ("capacitor://localhost", "capacitor://localhost", true),
        ("http://a.test:443", "http://a.test", false),
        ("https://a.test", "http://a.test", false),
        ("https://a.test", "null", false),
    ] {
        let rules = RuleSet::parse(&format!("response.cors = ['{typed}']\n{RULE}")).unwrap();
        let mut headers = HeaderMap::new();
        headers.insert("origin", sent.parse().unwrap());
        let access = rules.cors_access(&headers).unwrap();
        assert_eq!(access != CorsAccess::Withheld, is_listed, "{typed}");
    }
}

#[test]
fn a_faulty_setting_is_refused_with_its_place_and_cause() {
    let second_rule =
        "header_suffix = 'x'\n[[rules]]\nname = 'b'\nlimits = ['1/s']\nheader_suffix = 'X'";
    for (text, place, cause) in [
        (
            "[response]\ncors = ['*', 'a.test']",
            (5, 14),
            "expected an origin",
        ),
        ("[response]\ncors = 'https://a.test/app'", (5, 8), "no path"),
        (
            "[response]\ncors = ['https://*.a.test']",
            (5, 9),
            "no wildcard",
        ),
        ("[response]\ncors = ['https://bücher.test']", (5, 9), "xn--"),
        (
            "[response]\ncors = ['https://a.test:99999']",
            (5, 9),
            "port",
        ),
        ("[response]\ncors = []", (5, 8), "1 to 1024 entries"),
        ("[response]\ncors = true", (5, 8), "a list of origins"),
        (
            "[response]\ncontent_type = 'text/html'",
            (5, 16),
            "needs a `body`",
        ),
        (
            "response.content_type = 'text/html'",
            (4, 25),
            "needs a `body`",
        ),
        (
            "response = { body = '', content_type = 'json' }",
            (4, 40),
            "media type",
        ),
        ("response.cors = ['*']", (4, 10), "unknown field `cors`"),
        ("header_suffix = 'a b'", (4, 17), "letters and digits"),
        ("header_suffix = ''", (4, 17), "letters and digits"),
        (second_rule, (8, 17), "another rule"),
    ] {
        let error = RuleSet::parse(&format!("{RULE}{text}")).err().expect(text);
        assert_eq!((error.line, error.column), place, "{text}");
        assert!(error.cause.contains(cause), "{error}");
    }
}

#[test]
fn a_body_of_several_lines_is_the_same_with_any_line_ends() {
    let file = format!("{RULE}response.body = '''\n{{{{limit}}}}\n {{rule}}\n'''");
    for text in [file.replace('\n', "\r\n"), file] {
        let rules = RuleSet::parse(&text).unwrap();
        let body = rules.rules()[0].denial_body.as_ref().unwrap();
        let values = DenialValues {
            retry_after: None,
            limit: 5,
            rule: "a",
        };
        assert_eq!(body.render(values), "{5}\n a\n");
        assert_eq!(body.content_type(), "text/plain; charset=utf-8");
    }
}
