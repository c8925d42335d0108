//! The service's metrics.

use super::RULES;
use crate::support::{ADMIN, Conn, Control, http, metric, wait_for};

const MANUAL: &str = concat!(
    include_str!("../../../docs/control.md"),
    include_str!("../../../docs/operations.md"),
);

#[test]
fn the_service_counts_its_requests_and_shows_no_id() {
    let mut control = Control::start(&["--metrics", "127.0.0.1:0"]);
    let address = control.process.logged_address("metrics on ");
    let value = |series: &str| metric(address, &format!("tollgate_control_{series}"));
    assert_eq!(http(address, "GET /readyz", &[]).status, 200);
    assert_eq!(value("rules_version"), 0.0);

    control.write("PUT /v1/rules", RULES);
    control.write("PUT /v1/clients/secret-1", r#"{"tier": "pro"}"#);
    control.write("PUT /v1/clients/secret-2", r#"{"tier": "pro"}"#);
    http(control.process.address, "GET /v1/secret-3", &[]);
    assert_eq!(
        value(r#"requests_total{route="clients",status="200"}"#),
        2.0
    );
    assert_eq!(value(r#"requests_total{route="other",status="401"}"#), 1.0);
    assert_eq!(value(r#"request_seconds_count{route="rules"}"#), 1.0);
    assert_eq!(value("rules_version"), 1.0);
    assert_eq!(value("clients"), 2.0);
    assert!(value("database_bytes") >= 4096.0);

    let mut stream = Conn::open(control.process.address);
    stream.send(format!(
        "GET /v1/feed/stream HTTP/1.1\r\nHost: test\r\n{ADMIN}\r\n\r\n"
    ));
    wait_for("the stream", || value("streams") == 1.0);
    drop(stream);
    wait_for("its end", || value("streams") == 0.0);

    let page = http(address, "GET /metrics", &[]).body;
    assert!(!page.contains("secret"), "{page}");
    for declaration in page.lines().filter_map(|line| line.strip_prefix("# TYPE ")) {
        let (name, _kind) = declaration.split_once(' ').unwrap();
        assert!(MANUAL.contains(name), "the manual lacks {name}");
    }
}
