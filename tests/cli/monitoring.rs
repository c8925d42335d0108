//! A node's metrics and health checks.

use crate::support::{assert_starts_with, http, metric, node, wait_for};

const MANUAL: &str = include_str!("../../docs/operations.md");

#[track_caller]
fn assert_every_metric_is_documented(page: &str) {
    let mut names = Vec::new();
    for line in page.lines() {
        if let Some(declaration) = line.strip_prefix("# TYPE ") {
            let (name, _kind) = declaration.split_once(' ').unwrap();
            names.push(name);
        }
    }
    assert!(!names.is_empty());
    for name in names {
        assert!(MANUAL.contains(name), "docs/operations.md lacks {name}");
    }
}

#[test]
fn a_node_reports_its_health_and_its_decisions() {
    let mut node = node(&["--metrics", "127.0.0.1:0", "--manual-clock"]);
    let address = node.logged_address("metrics on ");
    let mut conn = node.connect();
    conn.pipeline(["RL.HIT secret-key log 2 1s BAN 4 1m 1m"; 9]);
    conn.pipeline([
        "RL.PEEK secret-key log 2 1s",
        "CL.THROTTLE gone 1 1 1",
        "RL.CLOCK SET 2000",
        "NOPE",
    ]);
    assert_eq!(http(address, "GET /healthz", &[]).status, 200);
    assert_eq!(http(address, "GET /readyz", &[]).status, 200);
    assert_eq!(http(address, "GET /other", &[]).status, 404);

    wait_for("the expiry to show", || {
        metric(address, "tollgate_expired_keys_total") == 1.0
    });
    let decisions = |labels| metric(address, &format!("tollgate_decisions_total{{{labels}"));
    assert_eq!(decisions(r#"algorithm="log",outcome="allowed"}"#), 2.0);
    assert_eq!(decisions(r#"algorithm="log",outcome="denied"}"#), 3.0);
    assert_eq!(decisions(r#"algorithm="log",outcome="banned"}"#), 4.0);
    assert_eq!(decisions(r#"algorithm="token""#), 1.0);
    assert_eq!(metric(address, "tollgate_commands_total"), 13.0);
    assert_eq!(metric(address, "tollgate_error_replies_total"), 1.0);
    assert_eq!(metric(address, "tollgate_keys "), 1.0);
    assert_eq!(metric(address, "tollgate_connections "), 1.0);
    assert!(metric(address, "tollgate_batch_latency_seconds_count") >= 2.0);

    let page = http(address, "GET /metrics", &[]);
    assert_starts_with(page.header("content-type").unwrap(), "text/plain");
    assert!(!page.body.contains("secret-key"));
    assert_every_metric_is_documented(&page.body);
}
