//! Metrics and health checks.

use crate::support::{http, metric, node, wait_for};

#[test]
fn a_node_reports_its_health_and_its_decisions() {
    let mut node = node(&["--metrics", "127.0.0.1:0", "--manual-clock"]);
    let metrics = node.logged_address("metrics on ");
    let mut conn = node.connect();
    conn.pipeline(["RL.HIT secret-key log 2 1s BAN 4 1m 1m"; 9]);
    conn.pipeline([
        "RL.PEEK secret-key log 2 1s",
        "CL.THROTTLE gone 1 1 1",
        "RL.CLOCK SET 2000",
        "NOPE",
    ]);
    assert_eq!(
        ["GET /healthz", "GET /readyz", "GET /other"].map(|path| http(metrics, path, &[]).status),
        [200, 200, 404]
    );
    wait_for("the expiry to show", || {
        metric(metrics, "tollgate_expired_keys_total") == 1.0
    });
    for (series, value) in [
        (
            r#"tollgate_decisions_total{algorithm="log",outcome="allowed"}"#,
            2.0,
        ),
        (
            r#"tollgate_decisions_total{algorithm="log",outcome="denied"}"#,
            3.0,
        ),
        (
            r#"tollgate_decisions_total{algorithm="log",outcome="banned"}"#,
            4.0,
        ),
        (r#"tollgate_decisions_total{algorithm="token""#, 1.0),
        ("tollgate_commands_total", 13.0),
        ("tollgate_error_replies_total", 1.0),
        ("tollgate_keys ", 1.0),
        ("tollgate_connections ", 1.0),
    ] {
        assert_eq!(metric(metrics, series), value, "{series}");
    }
    assert!(metric(metrics, "tollgate_batch_latency_seconds_count") >= 2.0);
    let page = http(metrics, "GET /metrics", &[]);
    assert!(
        page.header("content-type")
            .unwrap()
            .starts_with("text/plain")
            && !page.body.contains("secret-key")
    );
    for name in page
        .body
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
    {
        assert!(
            include_str!("../../docs/operations.md").contains(name),
            "docs/operations.md lacks {name}"
        );
    }
}
