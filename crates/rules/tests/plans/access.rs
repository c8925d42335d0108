//! `[[exempt]]`, `[[deny]]`, `except` and `when`.

use http::{HeaderMap, Method};
use tollgate_rules::{PlanError, RequestInfo, RuleSet};

use crate::support::{plan, try_plan, with_one_rule};

const COUNTED: &str = "rl:ip=10.0.0.1 r*1@1";

#[test]
fn a_path_is_exempt_or_excepted_only_if_every_reading_is() {
    let exempt = with_one_rule("", "[[exempt]]\npaths = ['/healthz', '/static/**']");
    let except = with_one_rule("", "except = ['/healthz', '/static/**']");
    for rules in [exempt, except] {
        let plan_of = |path: &str| plan(&rules, &format!("GET {path} 10.0.0.1"), &[]);
        for path in ["/healthz", "/healthz/?x", "/%68ealthz", "/static/a/../b"] {
            assert_eq!(plan_of(path), "", "{path}");
        }
        for path in [
            "/healthz/../login",
            "/login/../healthz",
            "/static/%2e%2e/login",
            "/static/..;/login",
            "/static/x%2F..%2F..%2Flogin",
            r"/static/..\login",
            "//static/login",
            "/healthz;x",
        ] {
            assert_eq!(plan_of(path), COUNTED, "{path}");
        }
    }
}

#[test]
fn every_condition_of_an_entry_must_match() {
    let entry = "methods = ['GET']\nhosts = ['*.example.com']\nnetworks = ['10.0.0.0/24']";
    let exempt = with_one_rule("", &format!("[[exempt]]\n{entry}"));
    let deny = with_one_rule("", &format!("[[deny]]\n{entry}"));
    let host = "host:a.example.com";
    for (request, headers, is_exempt, is_denied) in [
        ("GET / 10.0.0.1", &[host][..], true, true),
        ("GET / ::ffff:10.0.0.1", &[host], true, true),
        ("GET / 10.0.0.1", &[host, "host:other"], false, true),
        ("GET / 10.0.0.1", &["host:other@a.example.com"], false, true),
        ("GET / 10.0.0.1", &[], false, false),
        ("PUT / 10.0.0.1", &[host], false, false),
        (
            "GET / 10.0.1.1",
            &[host, "x-forwarded-for:10.0.0.1"],
            false,
            false,
        ),
    ] {
        let case = format!("{request} {headers:?}");
        assert_eq!(
            plan(&exempt, request, headers).is_empty(),
            is_exempt,
            "{case}"
        );
        let error = try_plan(&deny, request, headers).err();
        assert_eq!(error, is_denied.then_some(PlanError::Forbidden), "{case}");
    }
}

#[test]
fn deny_wins_under_any_reading_of_the_path_or_the_client() {
    let rules = with_one_rule(
        "client = ['header:k']",
        "[[exempt]]\nclients = ['good', '10.0.0.9']\n\
         [[deny]]\nclients = ['bad', '10.0.0.6']\n\
         [[deny]]\npaths = ['/admin/**']",
    );
    let outcome = |request, headers| try_plan(&rules, request, headers);
    assert_eq!(outcome("GET / 10.0.0.1", &["k:good"]).unwrap(), "");
    assert_eq!(outcome("GET / 10.0.0.9", &[]).unwrap(), "");
    assert_ne!(
        outcome("GET / 10.0.0.1", &["k:good", "k:mine"]).unwrap(),
        ""
    );
    assert_ne!(outcome("GET / 10.0.0.1", &["k:10.0.0.9"]).unwrap(), "");
    for (request, headers) in [
        ("GET / 10.0.0.1", &["k:good", "k:bad"][..]),
        ("GET / 10.0.0.6", &["k:good"]),
        ("GET /x/../ADMIN 10.0.0.1", &["k:good"]),
    ] {
        assert_eq!(outcome(request, headers), Err(PlanError::Forbidden));
    }
}

#[test]
fn when_needs_each_source_to_match_under_some_reading() {
    let when =
        "when = { 'lowercase:header:a' = ['X*z', 'q'], 'query:b' = ['1'], ip = ['10.0.0.0/24'] }";
    let rules = with_one_rule("", when);
    for (request, headers, applies) in [
        ("GET /?b=1 10.0.0.1", &["a:xYZ"][..], true),
        ("GET /?b=2&b=1 10.0.0.1", &["a:q", "a:other"], true),
        ("GET /?b=1 10.0.0.1", &["a:xyz!"], false),
        ("GET /?b=1 10.0.0.1", &[], false),
        ("GET /?b=11 10.0.0.1", &["a:q"], false),
        ("GET /?b=1 10.0.1.1", &["a:q"], false),
    ] {
        let is_limited = !plan(&rules, request, headers).is_empty();
        assert_eq!(is_limited, applies, "{request} {headers:?}");
    }
}

#[test]
fn a_segment_can_have_wildcards_in_it() {
    let paths =
        "paths = ['/v*/buy', '/sessions.*', '/jobs/{id}:cancel', '/%2A']\nby = ['param:id']";
    let rules = with_one_rule("", paths);
    let plan_of = |path: &str| plan(&rules, &format!("GET {path} 10.0.0.1"), &[]);
    for path in [
        "/v1/buy",
        "/V/buy",
        "/sessions.json",
        "/sessions%2Exml",
        "/*",
    ] {
        assert_eq!(plan_of(path), COUNTED, "{path}");
    }
    for path in ["/av1/buy", "/v1/x/buy", "/sessions", "/jobs/:cancel", "/x"] {
        assert_eq!(plan_of(path), "", "{path}");
    }
    assert_eq!(plan_of("/jobs/A:b%3ACANCEL"), "rl:param.id=A:b r*1@1");

    // A matcher that backtracks would never finish this.
    let rules = with_one_rule("", &format!("paths = ['/{}b*']", "*a".repeat(40)));
    let request = format!("GET /{} 10.0.0.1", "a".repeat(60_000));
    assert_eq!(plan(&rules, &request, &[]), "");
}

#[test]
fn a_faulty_setting_is_refused_at_its_place() {
    for (settings, rule, expected) in [
        (
            "",
            "paths = ['/a**']",
            "line 5, column 10: \"/a**\": two wildcards",
        ),
        ("", "paths = ['/{a']", "written {name}"),
        ("", "except = ['a']", "line 5, column 11"),
        ("", "by = ['json:model']", "starts with /"),
        ("", "by = ['lowercase:client']", "entries of `client`"),
        ("", "when = { 'form:a' = [] }", "line 5, column 21"),
        ("", "when = { nope = ['a'] }", "line 5, column 10"),
        ("", "estimate_from = 'ip'", "holds a number"),
        ("", "[[exempt]]", "line 5, column 1: this table needs"),
        ("", "[[deny]]\nnetworks = ['x']", "line 6, column 13"),
        (
            "",
            "[[deny]]\nclients = ['10.0.0.0/8']",
            "goes in `networks`",
        ),
        (
            "max_body = '1 GiB'",
            "",
            "line 1, column 12: `max_body` must",
        ),
        ("address_from = 'x-real-ip'", "", "or header:NAME"),
        ("hashed = ['client']", "", "line 1, column 11"),
    ] {
        let error = RuleSet::parse(&with_one_rule(settings, rule)).err();
        let error = error.expect(expected).to_string();
        assert!(error.contains(expected), "{settings}{rule} gave {error}");
    }
}

#[test]
fn a_likely_mistake_is_a_warning_and_keeps_its_meaning() {
    let text = with_one_rule("hashed = ['header:typo']", "paths = ['/users/<id>']");
    let rules = RuleSet::parse(&text).unwrap();
    let places: Vec<_> = rules
        .warnings()
        .iter()
        .map(|at| (at.line, at.column))
        .collect();
    assert_eq!(places, [(1, 11), (5, 10)]);
    assert!(rules.warnings()[1].cause.contains("{name}"));
    assert_eq!(plan(&text, "GET /users/7 10.0.0.1", &[]), "");
    assert_eq!(plan(&text, "GET /users/%3Cid%3E 10.0.0.1", &[]), COUNTED);
}

#[test]
fn explain_calls_a_rule_unlimited_only_if_its_conditions_hold() {
    let text = "[[rules]]\nname = 'r'\nlimits = []\nwhen = { 'query:a' = ['1'] }";
    let rules = RuleSet::parse(text).unwrap();
    for (target, is_listed) in [("/?a=1", true), ("/?a=2", false)] {
        let uri = target.parse().unwrap();
        let headers = HeaderMap::new();
        let request = RequestInfo::new(&Method::GET, &uri, &headers);
        let explanation = rules.explain(&request).unwrap().to_string();
        assert_eq!(explanation.contains("r: unlimited"), is_listed, "{target}");
    }
}

#[test]
fn a_claims_client_is_a_warning_without_a_jwt_table() {
    let entry = "[[exempt]]\nclients = ['key', 'jwt:acme']";
    let rules = RuleSet::parse(&with_one_rule("", entry)).unwrap();
    let [warning] = rules.warnings() else {
        panic!("{:?}", rules.warnings());
    };
    assert_eq!((warning.line, warning.column), (6, 19));
    let rules = RuleSet::parse(&with_one_rule("jwt.secret_env = 'A'", entry)).unwrap();
    assert!(rules.warnings().is_empty());
}
