//! Which rules match a request's path and host.

use tollgate_rules::PlanError;

use crate::support::{plan, try_plan, with_one_rule};

#[test]
fn no_spelling_of_a_path_evades_its_rule_or_counts_twice() {
    let rules = with_one_rule("", "paths = ['/a/login']\nmethods = ['get']");
    for path in [
        "/a/login/",
        "//a///login",
        "/a/%6Cogin",
        "/A/LOGIN",
        "/a/./login",
        "/x/../a/login",
        "/../../a/login",
        "/a%2Flogin",
        "/a/x/%2e%2E/login",
        "/a/login;v=1",
        "/a/x/..;/login",
        r"/a\login",
        "/a/login?x=/..",
        "/a/login#x",
        "//x/a/login",
        r"/\x/a/login",
        "/a//../login",
        "/a/x%2F..%2Flogin",
        "/a/x%2Fy/../login",
        "/a%2Flogin;x%2Fy",
        "/a;x%2Flogin;y",
    ] {
        assert_eq!(
            plan(&rules, &format!("HEAD {path} 10.0.0.1"), &[]),
            "rl:ip=10.0.0.1 r*1@1",
            "{path}"
        );
    }
    for request in [
        "GET /a",
        "GET /a/login/x",
        "GET /a/logins",
        "GET /a/%256Cogin",
        "GET /x?/a/login",
        "POST /a/login",
        "GET *",
    ] {
        assert_eq!(
            plan(&rules, &format!("{request} 10.0.0.1"), &[]),
            "",
            "{request}"
        );
    }
}

#[test]
fn a_path_with_several_readings_has_the_highest_of_their_costs() {
    let rules = with_one_rule("", "costs = [{ paths = ['/free/**'], cost = 0 }]");
    assert_eq!(
        plan(&rules, "GET /free/../costly 10.0.0.1", &[]),
        "rl:ip=10.0.0.1 r*1@1"
    );
    assert_eq!(
        plan(&rules, "GET /free 10.0.0.1", &[]),
        "rl:ip=10.0.0.1 r*0@1"
    );
}

#[test]
fn only_an_ambiguous_path_is_limited_in_size() {
    let rules = with_one_rule("", "");
    let error_for = |path: String| try_plan(&rules, &format!("GET {path} 10.0.0.1"), &[]).err();
    assert_eq!(error_for("/a".repeat(20_000)), None);

    assert_eq!(error_for("/.".repeat(256)), None);
    assert_eq!(error_for("/.".repeat(257)), Some(PlanError::LongPath));
    assert_eq!(error_for("%2F".repeat(257)), Some(PlanError::LongPath));

    let path_of_len = |len: usize| format!("/;{}", "a".repeat(len - 2));
    assert_eq!(error_for(path_of_len(16_384)), None);
    assert_eq!(error_for(path_of_len(16_385)), Some(PlanError::LongPath));
}

#[test]
fn hosts_match_in_any_case_and_with_any_port() {
    let rules = with_one_rule("", "hosts = ['API.example.com', '*.example.org']");
    let matches = |host: &str| {
        let host_header = format!("host:{host}");
        let headers = [&host_header, "x-forwarded-host:other"];
        !plan(&rules, "GET / 10.0.0.1", &headers).is_empty()
    };
    for host in [
        "api.example.com",
        "Api.Example.Com.:443",
        "api.example.com:]",
        "api.example.com:80@x",
        "x@api.example.com",
        "a.b.example.org",
    ] {
        assert!(matches(host), "{host}");
    }
    for host in [
        "example.com",
        "x.api.example.com",
        "example.org",
        "badexample.org",
        "",
    ] {
        assert!(!matches(host), "{host}");
    }
}
