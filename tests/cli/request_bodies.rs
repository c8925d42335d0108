//! Rules that read a request's body, exemptions and denials, through the proxy.

use std::io::Read;

use crate::support::{Backend, Gateway, assert_contains, http_with_body, tollgate, wait_for};

const RULES: &str = "
max_body = 64
exempt = [{ paths = ['/healthz'] }]
deny = [{ paths = ['/admin'] }]

[[rules]]
name = 'login'
paths = ['/login']
by = ['json:/user']
limits = ['1/h log']

[[rules]]
name = 'trial'
paths = ['/trial', '/users/<id>']
by = ['json:/user']
limits = ['1/h log']
shadow = true
";

/// Sends each piece as a chunk, and gives the whole response.
fn post_chunks(gateway: &Gateway, path: &str, pieces: &[&str]) -> String {
    let head = "Host: test\r\nConnection: close\r\nTransfer-Encoding: chunked";
    let mut request = format!("POST {path} HTTP/1.1\r\n{head}\r\n\r\n");
    for piece in pieces {
        request += &format!("{:x}\r\n{piece}\r\n", piece.len());
    }
    let mut conn = gateway.process.connect();
    conn.send(request + "0\r\n\r\n");
    let mut response = String::new();
    conn.0.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn a_body_is_counted_and_forwarded_unchanged_and_cannot_be_padded_or_compressed() {
    let backend = Backend::start();
    let gateway = Gateway::start(RULES, &["--upstream", &backend.url]);
    let post =
        |request, headers, body| http_with_body(gateway.process.address, request, headers, body);
    let ann = r#"{ "user": "ann" }"#;
    let allowed = post("POST /login", &[], ann);
    assert_eq!(allowed.status, 200);
    assert!(allowed.body.ends_with(ann), "{}", allowed.body);
    assert_eq!(post("POST /login", &[], ann).status, 429);

    let chunked = post_chunks(&gateway, "/login", &[r#"{"user":"a"#, r#"nn"}"#]);
    assert!(chunked.starts_with("HTTP/1.1 429"), "{chunked}");

    let padding = " ".repeat(64);
    let padded = format!("{padding}{ann}");
    assert_eq!(post("POST /login", &[], &padded).status, 413);
    let chunked = post_chunks(&gateway, "/login", &[&padding, ann]);
    assert!(chunked.starts_with("HTTP/1.1 413"), "{chunked}");
    assert_eq!(
        post("POST /login", &["Content-Encoding: gzip"], ann).status,
        415
    );
    assert_eq!(post("POST /admin", &[], ann).status, 403);
    assert_eq!(backend.arrivals().len(), 1);

    for request in ["POST /other", "POST /healthz", "POST /trial"] {
        assert!(
            post(request, &[], &padded).body.ends_with(&padded),
            "{request}"
        );
    }
}

#[test]
fn a_warning_about_the_rules_is_logged() {
    let backend = Backend::start();
    let gateway = Gateway::start(RULES, &["--upstream", &backend.url]);
    wait_for("the warning", || {
        gateway
            .process
            .log()
            .contains("line 14, column 20: \"/users/<id>\"")
    });
}

#[test]
fn check_prints_a_warning_and_succeeds() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, RULES).unwrap();
    let mut command = tollgate();
    let output = command.args(["rules", "check"]).arg(file.path()).output();
    let output = output.unwrap();
    assert!(output.status.success());
    assert_eq!(output.stdout, b"ok: 2 rules, 0 clients\n");
    let warning = "line 14, column 20: \"/users/<id>\"";
    assert_contains(&String::from_utf8_lossy(&output.stderr), warning);
}
