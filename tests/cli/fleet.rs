//! Gateways in front of nodes, both healthy and failing.

use std::io::BufRead;

use crate::support::{
    Backend, Certificate, Conn, Gateway, Process, assert_contains, node, tollgate, wait_for,
};

/// One rule for each failure policy.
const POLICY_RULES: &str = "
    instances = 2
    client = ['header:user']
    rules = [
        { name = 'open', paths = ['/open'], limits = ['4/h log'] },
        { name = 'closed', paths = ['/closed'], limits = ['4/h log'], on_failure = 'closed' },
        { name = 'local', paths = ['/local'], limits = ['4/h log'], on_failure = 'local' },
    ]";

fn three_nodes() -> [Process; 3] {
    std::array::from_fn(|_| node(&[]))
}

fn store_urls(nodes: &[Process]) -> String {
    nodes.iter().map(Process::url).collect::<Vec<_>>().join(",")
}

fn start_proxy(rules: &str, backend: &Backend, store: &str, more_flags: &[&str]) -> Gateway {
    let mut flags = vec!["--upstream", &backend.url, "--store", store];
    flags.extend(more_flags);
    Gateway::start(rules, &flags)
}

#[test]
fn three_gateways_over_three_nodes_let_exactly_the_limit_through() {
    const USERS: usize = 40;
    let rules = "
        client = ['header:user']
        rules = [{ name = 'api', limits = ['25/400d token', '40/400d log'] }]";
    let mut nodes = three_nodes();
    let backend = Backend::start();
    let mut gateways = Vec::new();
    for _ in 0..3 {
        // Gateways must agree on a key's node, in whatever order they list the nodes.
        nodes.rotate_left(1);
        gateways.push(start_proxy(rules, &backend, &store_urls(&nodes), &[]));
    }
    std::thread::scope(|scope| {
        for gateway in gateways.iter().cycle().take(12) {
            scope.spawn(|| {
                for n in 0..200 {
                    gateway.ask("GET /", &[&format!("User: {}", n % USERS)]);
                }
            });
        }
    });
    assert_eq!(backend.arrivals().len(), 25 * USERS);
    for node in &nodes {
        assert!(node.connect().number("DBSIZE") > 0);
    }
}

#[track_caller]
fn assert_failure_policies_apply(gateway: &Gateway, user_header: &str) {
    let open = gateway.ask("GET /open", &[user_header]);
    assert_eq!(open.status, 200);
    assert_eq!(open.header("x-ratelimit-limit"), None);

    let closed = gateway.ask("GET /closed", &[user_header]);
    assert_eq!(closed.status, 503);
    assert_eq!(closed.header("retry-after"), Some("1"));

    // Each of the 2 instances gets half of the limit of 4.
    let local = gateway.statuses(3, "GET /local", &[user_header]);
    assert_eq!(local, [200, 200, 429]);
}

/// The rule `open` denies a request only when a node is counting.
#[track_caller]
fn wait_for_counting(gateway: &Gateway, user_header: &str) {
    wait_for("counting to resume", || {
        gateway.ask("GET /open", &[user_header]).status == 429
    });
}

#[test]
fn each_rule_follows_its_policy_while_the_node_is_frozen_or_dead_and_counting_resumes() {
    // The node has an address of its own, so that no other test can take its port while it is down.
    let bind = if cfg!(target_os = "linux") {
        "127.0.4.1"
    } else {
        "127.0.0.1"
    };
    let node = node(&["--bind", bind]);
    let port = node.address.port().to_string();
    let backend = Backend::start();
    let flags = ["--store-timeout", "300ms"];
    let gateway = start_proxy(POLICY_RULES, &backend, &node.url(), &flags);
    wait_for_counting(&gateway, "User: a");

    node.signal("STOP");
    assert_failure_policies_apply(&gateway, "User: b");
    node.signal("CONT");
    wait_for_counting(&gateway, "User: c");

    drop(node);
    assert_failure_policies_apply(&gateway, "User: d");
    let _restarted = Process::start(tollgate().args(["serve", "--bind", bind, "--port", &port]));
    wait_for_counting(&gateway, "User: e");

    assert_eq!(gateway.metric(r#"fallbacks_total{policy="local"}"#), 6.0);
    assert_contains(&gateway.process.log(), "store node is down");
}

/// Sends a request. The result is `None` if no node counted it.
fn remaining_after_request(gateway: &Gateway, user: u32) -> Option<u32> {
    let response = gateway.ask("GET /open", &[&format!("User: {user}")]);
    let remaining = response.header("x-ratelimit-remaining")?;
    Some(remaining.parse().unwrap())
}

#[test]
fn a_frozen_node_leaves_the_keys_of_the_others_untouched() {
    let nodes = three_nodes();
    let backend = Backend::start();
    let flags = ["--store-timeout", "2s"];
    let gateway = start_proxy(POLICY_RULES, &backend, &store_urls(&nodes), &flags);
    let frozen = &nodes[0];
    let mut conn = frozen.connect();
    let mut users_on_frozen = Vec::new();
    let mut users_elsewhere = Vec::new();
    for user in 0..60 {
        assert_eq!(remaining_after_request(&gateway, user), Some(3));
        if conn.number(&format!("EXISTS rl:header.user={user}")) == 1 {
            users_on_frozen.push(user);
        } else {
            users_elsewhere.push(user);
        }
    }
    assert!(!users_on_frozen.is_empty());
    assert!(!users_elsewhere.is_empty());

    frozen.signal("STOP");
    wait_for("the frozen node's keys to move", || {
        users_on_frozen
            .iter()
            .all(|&user| remaining_after_request(&gateway, user).is_some())
    });
    for user in users_elsewhere {
        assert_eq!(remaining_after_request(&gateway, user), Some(2));
    }
}

#[test]
fn a_wrong_store_password_is_logged_and_counted() {
    let node = node(&["--password", "right"]);
    let backend = Backend::start();
    let store = format!("redis://:s3cret@{}", node.address);
    let mut gateway = start_proxy(POLICY_RULES, &backend, &store, &[]);
    assert_eq!(gateway.ask("GET /open", &[]).status, 200);
    assert_eq!(gateway.ask("GET /closed", &[]).status, 503);
    assert_eq!(gateway.metric("store_errors_total"), 2.0);
    wait_for("the error", || {
        let log = gateway.process.log();
        log.lines()
            .any(|line| line.contains("ERROR") && line.contains("WRONGPASS"))
    });
    assert!(gateway.process.stop().success());
    assert!(!gateway.process.log().contains("s3cret"));
}

#[test]
fn a_store_is_reached_over_tls_only_if_its_certificate_is_trusted() {
    let own = Certificate::generate();
    let other = Certificate::generate();
    let node = node(&[
        "--tls-cert",
        &own.cert_path,
        "--tls-key",
        &own.key_path,
        "--password",
        "pw",
    ]);
    let backend = Backend::start();
    let store = format!("rediss://:pw@{}", node.address);
    for (trusted, status) in [(&own, 200), (&other, 503)] {
        let flags = ["--store-ca", &trusted.cert_path];
        let gateway = start_proxy(POLICY_RULES, &backend, &store, &flags);
        assert_eq!(gateway.ask("GET /closed", &[]).status, status);
    }
}

#[test]
fn a_synced_rule_sends_its_last_counts_when_the_gateway_stops() {
    let rules = "rules = [{ name = 'all', by = [], limits = ['1000/h fixed'], sync = '1h' }]";
    let node = node(&["--manual-clock"]);
    let backend = Backend::start();
    let mut gateway = start_proxy(rules, &backend, &node.url(), &[]);
    assert_eq!(gateway.statuses(300, "GET /", &[]), [200; 300]);
    let mut conn = node.connect();
    assert!(conn.info("total_commands_processed") < 150);
    assert!(gateway.process.stop().success());
    conn.check("RL.PEEK rl:all fixed 1000 1h AS all -> 1 1000 700 ...");
}

#[test]
fn a_synced_rule_refunds_though_it_shares_its_key() {
    let rules = "rules = [
        { name = 'a', limits = ['1000/h log'], sync = '1h' },
        { name = 'b', limits = ['5/h log'], sync = '1h', refund_on_status = ['2xx'] },
    ]";
    let node = node(&[]);
    let backend = Backend::start();
    let gateway = start_proxy(rules, &backend, &node.url(), &[]);
    assert_eq!(gateway.statuses(30, "GET /", &[]), [200; 30]);
}

/// Reads up to the status line of the next HTTP response.
fn skip_to_next_response(conn: &mut Conn) {
    for line in (&mut conn.0).lines() {
        if line.unwrap().starts_with("HTTP/1.1 ") {
            return;
        }
    }
    panic!("the connection closed");
}

#[test]
fn a_flood_on_a_denied_key_spares_its_node_whatever_other_rules_match() {
    const REQUEST: &str = "GET / HTTP/1.1\r\nHost: test\r\nX-Forwarded-Uri: /\r\n\r\n";
    const PIPELINE_DEPTH: usize = 100;
    let rules = "rules = [
        { name = 'api', limits = ['1/h log'] },
        { name = 'all', by = [], limits = ['9/h'] },
        { name = 'login', limits = ['5/h log'], ban = { after = 9, within = '1h', for = '1h' } },
    ]";
    let node = node(&[]);
    let gateway = Gateway::start(rules, &["--store", &node.url()]);
    let mut flood = gateway.process.connect();
    for _ in 0..100 {
        flood.send(REQUEST.repeat(PIPELINE_DEPTH));
        for _ in 0..PIPELINE_DEPTH {
            skip_to_next_response(&mut flood);
        }
    }
    let denied = gateway.metric(r#"decisions_total{rule="api",outcome="denied"}"#);
    assert_eq!(denied, 9999.0);
    assert!(node.connect().info("total_commands_processed") < 100);
}
