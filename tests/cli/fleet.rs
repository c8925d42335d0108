//! Gateways over nodes, in good health and bad.

use std::io::BufRead;

use crate::support::{Backend, Gateway, Process, certificate, node, tollgate, wait_for};

const POLICIES: &str = "instances = 2
    client = ['header:user']
    rules = [{ name = 'open', paths = ['/open'], limits = ['4/h log'] },
             { name = 'closed', paths = ['/closed'], limits = ['4/h log'], on_failure = 'closed' },
             { name = 'local', paths = ['/local'], limits = ['4/h log'], on_failure = 'local' }]";

fn urls(nodes: &[Process]) -> String {
    nodes.iter().map(Process::url).collect::<Vec<_>>().join(",")
}

#[test]
fn three_gateways_over_three_nodes_let_exactly_the_limit_through() {
    let (mut nodes, backend) = ([(); 3].map(|()| node(&[])), Backend::start());
    let rules = "client = ['header:user']\nrules = [{ name = 'api', limits = ['25/400d token', '40/400d log'] }]";
    let gateways = [(); 3].map(|()| {
        nodes.rotate_left(1);
        Gateway::start(
            rules,
            &["--upstream", &backend.url, "--store", &urls(&nodes)],
        )
    });
    std::thread::scope(|scope| {
        for gateway in gateways.iter().cycle().take(12) {
            scope.spawn(|| {
                (0..200).for_each(|n| _ = gateway.ask("GET /", &[&format!("User: {}", n % 40)]))
            });
        }
    });
    assert_eq!(backend.arrivals().len(), 25 * 40);
    assert!(
        nodes
            .iter()
            .all(|node| node.connect().call("DBSIZE") != "0")
    );
}

#[test]
fn each_rule_follows_its_policy_while_the_node_is_frozen_or_dead_and_counting_resumes() {
    // An address of its own, so that no other test can take the port while the node is away.
    let bind = if cfg!(target_os = "linux") {
        "127.0.4.1"
    } else {
        "127.0.0.1"
    };
    let (first, backend) = (node(&["--bind", bind]), Backend::start());
    let gateway = Gateway::start(
        POLICIES,
        &[
            "--upstream",
            &backend.url,
            "--store",
            &first.url(),
            "--store-timeout",
            "300ms",
        ],
    );
    let follows_policies = |user: &str| {
        let open = gateway.ask("GET /open", &[user]);
        assert_eq!((open.status, open.header("x-ratelimit-limit")), (200, None));
        let closed = gateway.ask("GET /closed", &[user]);
        assert_eq!(
            (closed.status, closed.header("retry-after")),
            (503, Some("1"))
        );
        assert_eq!(gateway.statuses(3, "GET /local", &[user]), [200, 200, 429]);
    };
    let counts = |user: &str| {
        wait_for("counting to resume", || {
            gateway.ask("GET /open", &[user]).status == 429
        })
    };
    counts("User: a");
    first.signal("STOP");
    follows_policies("User: b");
    first.signal("CONT");
    counts("User: c");
    let port = first.address.port().to_string();
    drop(first);
    follows_policies("User: d");
    let _second = Process::start(tollgate().args(["serve", "--bind", bind, "--port", &port]));
    counts("User: e");
    assert!(
        gateway.metric(r#"fallbacks_total{policy="local"}"#) == 6.0
            && gateway.process.log().contains("store node is down")
    );
}

#[test]
fn a_frozen_node_leaves_the_keys_of_the_others_untouched() {
    let (nodes, backend) = ([(); 3].map(|()| node(&[])), Backend::start());
    let gateway = Gateway::start(
        POLICIES,
        &[
            "--upstream",
            &backend.url,
            "--store",
            &urls(&nodes),
            "--store-timeout",
            "2s",
        ],
    );
    let remaining = |user| {
        gateway
            .ask("GET /open", &[&format!("User: {user}")])
            .header("x-ratelimit-remaining")
            .map(str::to_owned)
    };
    (0..60).for_each(|user| assert_eq!(remaining(user).as_deref(), Some("3")));
    let elsewhere: Vec<_> = (0..60)
        .filter(|user| {
            nodes[0]
                .connect()
                .call(&format!("EXISTS rl:header.user={user}"))
                == "0"
        })
        .collect();
    nodes[0].signal("STOP");
    wait_for("the frozen node's keys to move", || {
        (0..60)
            .filter(|user| !elsewhere.contains(user))
            .all(|user| remaining(user).is_some())
    });
    elsewhere
        .into_iter()
        .for_each(|user| assert_eq!(remaining(user).as_deref(), Some("2")));
}

#[test]
fn a_wrong_store_password_is_logged_and_counted() {
    let (node, backend) = (node(&["--password", "right"]), Backend::start());
    let gateway = Gateway::start(
        POLICIES,
        &[
            "--upstream",
            &backend.url,
            "--store",
            &format!("redis://:s3cret@{}", node.address),
        ],
    );
    assert_eq!(
        [
            gateway.ask("GET /open", &[]).status,
            gateway.ask("GET /closed", &[]).status
        ],
        [200, 503]
    );
    assert_eq!(gateway.metric("store_errors_total"), 2.0);
    wait_for("the error", || {
        gateway
            .process
            .log()
            .lines()
            .any(|line| line.contains("ERROR") && line.contains("WRONGPASS"))
    });
    assert!(!gateway.process.log().contains("s3cret"));
}

#[test]
fn a_store_is_reached_over_tls_only_if_its_certificate_is_trusted() {
    let (dirs, backend) = (
        [(); 2].map(|()| tempfile::tempdir().unwrap()),
        Backend::start(),
    );
    let [[cert, key], [other, _]] = dirs.each_ref().map(|dir| certificate(dir.path()));
    let node = node(&["--tls-cert", &cert, "--tls-key", &key, "--password", "pw"]);
    for (trusted, status) in [(&cert, 200), (&other, 503)] {
        let flags = [
            "--upstream",
            &backend.url,
            "--store",
            &format!("rediss://:pw@{}", node.address),
            "--store-ca",
            trusted,
        ];
        assert_eq!(
            Gateway::start(POLICIES, &flags)
                .ask("GET /closed", &[])
                .status,
            status
        );
    }
}

#[test]
fn a_synced_rule_is_settled_when_the_gateway_stops() {
    let (node, backend) = (node(&["--manual-clock"]), Backend::start());
    let rules = "rules = [{ name = 'all', by = [], limits = ['1000/h fixed'], sync = '1h' }]";
    let mut gateway = Gateway::start(rules, &["--upstream", &backend.url, "--store", &node.url()]);
    assert_eq!(gateway.statuses(300, "GET /", &[]), [200; 300]);
    assert!(node.connect().info("total_commands_processed") < 150);
    assert!(gateway.process.stop().success());
    node.connect()
        .check("RL.PEEK rl:all fixed 1000 1h AS all -> 1 1000 700 ...");
}

#[test]
fn a_synced_rule_refunds_though_it_shares_its_key() {
    let (node, backend) = (node(&[]), Backend::start());
    let rules = "rules = [{ name = 'a', limits = ['1000/h log'], sync = '1h' },
                          { name = 'b', limits = ['5/h log'], sync = '1h', refund_on_status = ['2xx'] }]";
    let gateway = Gateway::start(rules, &["--upstream", &backend.url, "--store", &node.url()]);
    assert_eq!(gateway.statuses(30, "GET /", &[]), [200; 30]);
}

#[test]
fn a_flood_on_a_denied_key_spares_its_node_whatever_other_rules_match() {
    let node = node(&[]);
    let rules = "rules = [{ name = 'api', limits = ['1/h log'] }, { name = 'all', by = [], limits = ['9/h'] },
                          { name = 'login', limits = ['5/h log'], ban = { after = 9, within = '1h', for = '1h' } }]";
    let gateway = Gateway::start(rules, &["--store", &node.url()]);
    let mut flood = gateway.process.connect();
    for _ in 0..100 {
        flood.send("GET / HTTP/1.1\r\nHost: test\r\nX-Forwarded-Uri: /\r\n\r\n".repeat(100));
        assert_eq!(
            (&mut flood.0)
                .lines()
                .map_while(Result::ok)
                .filter(|line| line.starts_with("HTTP/1.1 "))
                .take(100)
                .count(),
            100
        );
    }
    assert_eq!(
        gateway.metric(r#"decisions_total{rule="api",outcome="denied"}"#),
        9999.0
    );
    assert!(node.connect().info("total_commands_processed") < 100);
}
