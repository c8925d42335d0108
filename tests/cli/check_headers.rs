//! `--check-headers`: the ways in which a forward-auth check describes its request.

use crate::support::{Gateway, assert_contains, failure, wait_for};

const RULES: &str = "
[[rules]]
name = 'login'
hosts = ['app.test']
methods = ['POST']
paths = ['/login']
by = ['ip', 'query:user']
limits = ['1/h log']
";
const X_FORWARDED: [&str; 3] = [
    "X-Forwarded-Method: POST",
    "X-Forwarded-Uri: /login",
    "X-Forwarded-Host: app.test",
];
const FORGED_X_FORWARDED: [&str; 3] = [
    "X-Forwarded-Method: GET",
    "X-Forwarded-Uri: /free",
    "X-Forwarded-Host: other.test",
];
const FORGED_ORIGINAL: [&str; 2] = [
    "X-Original-Method: GET",
    "X-Original-URL: http://other.test/free",
];

#[test]
fn ingress_nginx_is_read_from_its_own_headers_only() {
    let gateway = Gateway::start(RULES, &["--check-headers", "ingress-nginx"]);
    let check = |url: &str, address: &str, forged: &[&str]| {
        let url = format!("X-Original-URL: {url}");
        let address = format!("X-Forwarded-For: {address}");
        let own = ["Host: app.test", "X-Original-Method: POST", &url, &address];
        gateway.ask("GET /", &[&own, forged].concat()).status
    };
    assert_eq!(check("https://app.test/login", "192.0.2.1", &[]), 200);
    for url in ["http://app.test/login", "http://APP.test:80?/login"] {
        assert_eq!(check(url, "192.0.2.1", &FORGED_X_FORWARDED), 429, "{url}");
    }
    assert_eq!(check("http://app.test/login", "192.0.2.2", &[]), 200);
    assert_eq!(check("http://app.test/login?user=b", "192.0.2.1", &[]), 200);
    for url in ["http://other.test/login", "http://app.test/", "http:///"] {
        assert_eq!(check(url, "192.0.2.1", &X_FORWARDED), 200, "{url}");
    }
    assert_contains(&gateway.process.log(), "use --deny-status 403");
}

#[test]
fn envoy_is_read_from_the_check_itself() {
    let gateway = Gateway::start(RULES, &["--check-headers", "envoy"]);
    let check = |request: &str, host: &str, address: &str, forged: &[&str]| {
        let host = format!("Host: {host}");
        let address = format!("X-Forwarded-For: {address}");
        let own = [host.as_str(), &address];
        gateway.ask(request, &[&own, forged].concat()).status
    };
    assert_eq!(check("POST /login", "app.test", "192.0.2.1", &[]), 200);
    for forged in [&FORGED_X_FORWARDED[..], &FORGED_ORIGINAL] {
        assert_eq!(check("POST /login", "app.test", "192.0.2.1", forged), 429);
    }
    assert_eq!(check("POST /login", "app.test", "192.0.2.2", &[]), 200);
    for (request, host) in [
        ("POST /login?user=b", "app.test"),
        ("GET /login", "app.test"),
        ("POST /", "app.test"),
        ("POST /login", "other.test"),
    ] {
        let status = check(request, host, "192.0.2.1", &X_FORWARDED);
        assert_eq!(status, 200, "{request} {host}");
    }
    wait_for("the doubt", || {
        gateway.process.log().contains("--check-headers envoy")
    });
}

#[test]
fn the_default_ignores_the_headers_of_ingress_nginx() {
    let gateway = Gateway::start(RULES, &[]);
    let headers = [&X_FORWARDED[..], &FORGED_ORIGINAL].concat();
    assert_eq!(gateway.statuses(2, "GET /", &headers), [200, 429]);
}

#[test]
fn a_check_in_the_wrong_family_is_told_of_the_flag() {
    for (family, headers) in [
        ("x-forwarded", &FORGED_ORIGINAL[..]),
        ("ingress-nginx", &X_FORWARDED),
        ("ingress-nginx", &["X-Original-URL: http://app.test/"]),
        (
            "ingress-nginx",
            &["X-Original-Method: GET", "X-Original-URL: /"],
        ),
    ] {
        let gateway = Gateway::start(RULES, &["--check-headers", family]);
        let answer = gateway.ask("GET /", headers);
        assert_eq!(answer.status, 400);
        assert_contains(&answer.body, "--check-headers");
    }
}

#[test]
fn the_flag_is_refused_if_it_is_unknown_or_has_no_use() {
    let start = |flags: &[&str]| failure(&[&["gateway", "--rules", "none"], flags].concat());
    let unknown = start(&["--check-headers", "nginx"]);
    assert_contains(&unknown, "x-forwarded, ingress-nginx or envoy");
    let useless = start(&[
        "--check-headers",
        "envoy",
        "--upstream",
        "http://127.0.0.1:1",
    ]);
    assert_contains(&useless, "--check-headers is for forward-auth");
}
