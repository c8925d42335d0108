//! What the gateway's callers get: custom bodies, CORS, gRPC statuses and the limit headers.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};

use axum::http::Request;
use serde_json::json;

use crate::support::{Backend, Gateway, http_with_body, node};

const APP: &str = "Origin: https://app.example.com";
const ALLOW_ORIGIN: &str = "access-control-allow-origin";
const EXPOSE: &str = "access-control-expose-headers";
const LIMIT_HEADERS: &str =
    "Retry-After, X-RateLimit-Limit, X-RateLimit-Remaining, X-RateLimit-Reset";

/// A backend that answers with the header `NAME` for each `Echo-NAME` of the request.
fn echoing_backend() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = &stream.unwrap();
            let mut head = String::from("HTTP/1.1 200 OK\r\nConnection: close\r\n");
            let lines = BufReader::new(stream).lines().map_while(Result::ok);
            for line in lines.take_while(|line| !line.is_empty()) {
                if let Some(header) = line.strip_prefix("Echo-") {
                    head += &format!("{header}\r\n");
                }
            }
            write!(stream, "{head}Content-Length: 0\r\n\r\n").unwrap();
        }
    });
    url
}

#[test]
fn a_denial_has_the_body_that_the_file_or_its_rule_gives() {
    let rules = r#"
        [response]
        body = '{"rule": "{rule}", "limit": {limit}, "wait": {retry_after}, "other": "{x}"}'
        [[rules]]
        name = 'say "<hi>" \ {limit}'
        paths = ["/json"]
        limits = ["1/h log"]
        [[rules]]
        name = "never"
        paths = ["/never"]
        limits = ["1/h log"]
        cost = 2
        response.content_type = "application/vnd.api+json"
        [[rules]]
        name = "<b>'&"
        paths = ["/html"]
        limits = ["0/h"]
        response = { body = "<p>{rule}: {retry_after}", content_type = "text/html; charset=utf-8" }
    "#;
    let gateway = Gateway::start(rules, &["--upstream", &Backend::start().url]);
    assert_eq!(gateway.ask("GET /json", &[]).status, 200);
    let denied = gateway.ask("GET /json", &[]);
    let wait: u64 = denied.header("retry-after").unwrap().parse().unwrap();
    let rule = r#"say "<hi>" \ {limit}"#;
    let expected = json!({"rule": rule, "limit": 1, "wait": wait, "other": "{x}"});
    assert_eq!((denied.status, denied.json()), (429, expected));
    assert_eq!(denied.header("content-type"), Some("application/json"));

    let never = gateway.ask("GET /never", &[]);
    assert_eq!(never.json()["wait"], json!(null));
    assert_eq!(
        never.header("content-type"),
        Some("application/vnd.api+json")
    );

    let page = gateway.ask("GET /html", &[]);
    assert_eq!(page.body, "<p>&lt;b&gt;&#39;&amp;: never");
}

const GUARDED: &str = r#"
    response.cors = ["HTTPS://App.Example.com:443/"]
    max_body = 8
    deny = [{ paths = ["/secret"] }]
    rules = [
        { name = "none", paths = ["/none"], limits = ["0/h"] },
        { name = "body", paths = ["/body"], by = ["json:/id"], limits = ["9/h"] },
        { name = "closed", paths = ["/closed"], limits = ["9/h"], on_failure = "closed" },
    ]
    on_failure = "local"
"#;
const NOBODY: [&str; 4] = [
    "--upstream",
    "http://127.0.0.1:0",
    "--store",
    "redis://127.0.0.1:0",
];

/// Makes a gRPC call with one more header. Its answer must be a 200 with no body.
#[tokio::main(flavor = "current_thread")]
async fn grpc_status_of(address: SocketAddr, path: &str, header: &str, body: &str) -> String {
    let stream = tokio::net::TcpStream::connect(address).await.unwrap();
    let (mut sender, connection) = h2::client::handshake(stream).await.unwrap();
    tokio::spawn(connection);
    let (name, value) = header.split_once(": ").unwrap();
    let request = Request::post(format!("http://test{path}"))
        .header("content-type", "application/grpc+proto")
        .header(name, value);
    let (response, mut upload) = sender
        .send_request(request.body(()).unwrap(), false)
        .unwrap();
    upload.send_data(body.to_owned().into(), true).unwrap();
    let response = response.await.unwrap();
    assert_eq!(response.status(), 200);
    assert!(response.body().is_end_stream());
    let status = &response.headers()["grpc-status"];
    status.to_str().unwrap().to_owned()
}

#[test]
fn each_of_the_gateways_own_answers_has_cors_headers_and_a_grpc_form() {
    let gateway = Gateway::start(GUARDED, &NOBODY);
    let address = gateway.process.address;
    for (path, extra, body, status, grpc_status) in [
        ("/none", "A: b", "{}", 429, "8"),
        ("/secret", "A: b", "{}", 403, "7"),
        ("/body", "A: b", "{       }", 413, "8"),
        ("/body", "Content-Encoding: gzip", "{}", 415, "13"),
        ("/closed", "A: b", "{}", 503, "14"),
        ("/other", "A: b", "{}", 502, "14"),
    ] {
        let request = format!("POST {path}");
        let ask = |header| http_with_body(address, &request, &[header, extra], body);
        let listed = ask(APP);
        assert_eq!(listed.status, status);
        assert_eq!(listed.header(ALLOW_ORIGIN), Some("https://app.example.com"));
        assert_eq!(
            listed.header("access-control-allow-credentials"),
            Some("true")
        );
        assert_eq!(listed.header(EXPOSE), Some(LIMIT_HEADERS));
        assert_eq!(listed.header("vary"), Some("Origin"));

        let other = ask("Origin: https://app.example.com.evil.test");
        assert_eq!(other.header(ALLOW_ORIGIN), None);
        assert_eq!(other.header("vary"), Some("Origin"));

        assert_eq!(grpc_status_of(address, path, extra, body), grpc_status);
        let over_http1 = ask("Content-Type: application/grpc+proto");
        assert_eq!(over_http1.status, status);
    }
}

#[test]
fn a_preflight_from_a_listed_origin_is_exempt_but_can_be_forbidden() {
    let gateway = Gateway::start(GUARDED, &["--upstream", &Backend::start().url]);
    let method = "Access-Control-Request-Method: POST";
    let status = |request, headers: &[&str]| gateway.ask(request, headers).status;
    assert_eq!(status("OPTIONS /none", &[APP, method]), 200);
    assert_eq!(status("OPTIONS /secret", &[APP, method]), 403);
    assert_eq!(status("OPTIONS /none", &[APP]), 429);
    assert_eq!(status("GET /none", &[APP, method]), 429);
    assert_eq!(
        status("OPTIONS /none", &["Origin: https://b.test", method]),
        429
    );
}

#[test]
fn a_check_of_a_grpc_call_is_denied_with_its_status() {
    let rules = "response.cors = '*'\nrules = [{ name = 'none', limits = ['0/h'] }]";
    let gateway = Gateway::start(rules, &[]);
    let headers = ["X-Forwarded-Uri: /", "Content-Type: application/grpc", APP];
    let denied = gateway.ask("GET /", &headers);
    assert_eq!(
        (denied.status, denied.header(ALLOW_ORIGIN)),
        (429, Some("*"))
    );
    assert_eq!(denied.header("access-control-allow-credentials"), None);
}

#[test]
fn the_backend_keeps_its_cors_policy_and_the_limits_are_exposed() {
    let rules = "response.cors = ['*']\nrules = [{ name = 'api', limits = ['9/h'] }]";
    let gateway = Gateway::start(rules, &["--upstream", &echoing_backend()]);
    let own = "Echo-Access-Control-Expose-Headers: ETag, retry-after";
    let response = gateway.ask("GET /", &[APP, own, "Echo-Vary: Accept"]);
    let exposed = LIMIT_HEADERS.replace("Retry-After", "ETag, retry-after");
    assert_eq!(response.header(EXPOSE), Some(exposed.as_str()));
    assert_eq!(response.header("vary"), Some("Accept, Origin"));
    assert_eq!(response.header(ALLOW_ORIGIN), None);
}

#[test]
fn the_whole_set_with_the_least_remaining_goes_out() {
    let rules =
        "rules = [{ name = 'a', limits = ['100/h log'], cost = 0, header_suffix = 'Tokens' }]";
    let gateway = Gateway::start(rules, &["--upstream", &echoing_backend()]);
    for (suffix, other_suffix) in [("", "-Tokens"), ("-Tokens", "")] {
        for (theirs, expected) in [
            ("0", ["7", "0"]),
            ("5.0", ["7", "5.0"]),
            ("100", ["100", "100"]),
            ("5000", ["100", "100"]),
            ("-1", ["100", "100"]),
            ("lots", ["100", "100"]),
        ] {
            let limit = format!("Echo-X-RateLimit-Limit{suffix}: 7");
            let remaining = format!("Echo-X-RateLimit-Remaining{suffix}: {theirs}");
            let response = gateway.ask("GET /", &[&limit, &remaining]);
            let get =
                |name: &str, suffix: &str| response.header(&format!("x-ratelimit-{name}{suffix}"));
            assert_eq!(
                [get("limit", suffix), get("remaining", suffix)],
                expected.map(Some)
            );
            assert_eq!(get("reset", suffix).is_some(), expected[0] == "100");
            assert_eq!(get("remaining", other_suffix), Some("100"));
        }
    }
}

#[test]
fn the_backends_ietf_headers_are_not_lost() {
    let rules = "ietf_headers = true\nrules = [{ name = 'a', limits = ['100/h log'] }]";
    let gateway = Gateway::start(rules, &["--upstream", &echoing_backend()]);
    for (theirs, first_line) in [
        (r#""own";r=500;t=1"#, r#""own";r=500;t=1"#),
        ("limit=9, remaining=0", "limit=9, remaining=0"),
        ("limit=900, remaining=500", r#""a";r=97;"#),
    ] {
        let response = gateway.ask("GET /", &[&format!("Echo-RateLimit: {theirs}")]);
        assert!(
            response
                .header("ratelimit")
                .unwrap()
                .starts_with(first_line)
        );
        let has_ours = response.header("ratelimit-policy").is_some();
        assert_eq!(has_ours, !theirs.ends_with("remaining=0"));
    }
}

#[test]
fn each_suffixed_rule_reports_itself_whichever_rule_denies() {
    let rules = "rules = [
        { name = 'tokens', limits = ['1000/h log'], cost = 100, header_suffix = 'tokens' },
        { name = 'requests', limits = ['2/h log'], header_suffix = 'requests' },
        { name = 'plain', limits = ['50/h log'] },
    ]";
    let node = node(&[]);
    for store in [vec![], vec!["--store", &node.url()]] {
        let gateway = Gateway::start(rules, &store);
        for (status, requests, tokens) in [
            (200, "1", "900"),
            (200, "0", "800"),
            (429, "0", "800"),
            (429, "0", "800"),
        ] {
            let response = gateway.ask("GET /", &["X-Forwarded-Uri: /"]);
            assert_eq!(response.status, status);
            assert_eq!(response.header("x-ratelimit-remaining"), Some(requests));
            assert_eq!(
                response.header("x-ratelimit-remaining-requests"),
                Some(requests)
            );
            assert_eq!(
                response.header("x-ratelimit-remaining-tokens"),
                Some(tokens)
            );
            assert_eq!(response.header("x-ratelimit-limit-tokens"), Some("1000"));
        }
    }
}
