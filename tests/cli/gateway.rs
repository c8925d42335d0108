//! What a caller and a backend see of one gateway.

use std::io::{BufRead, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant, UNIX_EPOCH};

use crate::support::{Backend, Gateway, failure, http, manual_node, wait_for};

fn proxy(rules: &str) -> (Gateway, Backend) {
    let backend = Backend::start();
    (
        Gateway::start(rules, &["--upstream", &backend.url]),
        backend,
    )
}

#[test]
fn a_denial_is_a_429_with_its_headers_and_retry_after_rounds_up() {
    let (node, mut clock) = manual_node();
    let backend = Backend::start();
    let rules =
        "ietf_headers = true\nrules = [{ name = 'api', limits = ['1 per 2 s token', '100/h'] }]";
    let gateway = Gateway::start(rules, &["--upstream", &backend.url, "--store", &node.url()]);
    let headers = [
        "x-ratelimit-limit",
        "x-ratelimit-remaining",
        "retry-after",
        "ratelimit",
        "ratelimit-policy",
    ];
    let allowed = gateway.ask("GET /", &[]);
    assert_eq!(
        headers.map(|name| allowed.header(name).unwrap_or("-")),
        ["1", "0", "-", r#""api";r=0;t=2"#, r#""api";q=1;w=2"#]
    );
    let reset: u64 = allowed
        .header("x-ratelimit-reset")
        .unwrap()
        .parse()
        .unwrap();
    assert!(reset.abs_diff(UNIX_EPOCH.elapsed().unwrap().as_secs()) < 60);

    clock.check("@1500");
    let denied = gateway.ask("GET /", &[]);
    assert_eq!(
        (
            denied.status,
            denied.header("retry-after"),
            denied.header("x-ratelimit-remaining")
        ),
        (429, Some("1"), Some("0"))
    );
    assert!(
        denied.header("content-type") == Some("application/problem+json")
            && denied.body.contains(r#""status":429"#)
    );
    assert_eq!(backend.arrivals().len(), 1);
    assert_eq!(
        gateway.metric(r#"decisions_total{rule="api",outcome="denied"}"#),
        1.0
    );
    clock.check("@2500");
    // The gateway repeats a denial by itself until its wait is over, on its own clock.
    wait_for("the denial to end", || {
        gateway.ask("GET /", &[]).status == 200
    });
    assert_eq!(gateway.metric("store_latency_seconds_count"), 3.0);
}

#[test]
fn retry_after_covers_every_rule_and_is_absent_if_waiting_cannot_help() {
    let (gateway, _backend) = proxy(
        "rules = [{ name = 'own', limits = ['1/min log'], costs = [{ paths = ['/dear'], cost = 2 }] },
                  { name = 'all', by = [], limits = ['1/d log'] }]",
    );
    gateway.ask("GET /", &[]);
    assert!(
        gateway
            .ask("GET /", &[])
            .header("retry-after")
            .unwrap()
            .parse::<u64>()
            .unwrap()
            > 80_000
    );
    let hopeless = gateway.ask("GET /dear", &[]);
    assert_eq!(
        (hopeless.status, hopeless.header("retry-after")),
        (429, None)
    );
}

#[test]
fn a_request_that_one_rule_denies_costs_the_others_nothing() {
    let (gateway, _backend) = proxy(
        "client = ['header:user']
        rules = [{ name = 'all', by = [], paths = ['/shared'], limits = ['5/h log'] },
                 { name = 'own', limits = ['1/h log'], tiers.pro = ['9/h log'] }]
        clients = { b = 'pro' }",
    );
    assert_eq!(
        gateway.statuses(10, "GET /shared", &["User: a"]),
        [&[200][..], &[429; 9]].concat()
    );
    assert_eq!(
        gateway
            .ask("GET /shared", &["User: b"])
            .header("x-ratelimit-remaining"),
        Some("3")
    );
    assert_eq!(
        gateway.statuses(6, "GET /shared", &["User: b"]),
        [200, 200, 200, 429, 429, 429]
    );
    assert_eq!(
        gateway
            .ask("GET /other", &["User: b"])
            .header("x-ratelimit-remaining"),
        Some("4")
    );
}

#[test]
fn overlapping_rules_have_counters_of_their_own_and_forged_hops_earn_nothing() {
    let (gateway, backend) = proxy(
        "rules = [{ name = 'a', limits = ['10/h log'] }, { name = 'b', limits = ['10/h log'] }]",
    );
    for n in 0..20 {
        gateway.ask("GET /", &[&format!("X-Forwarded-For: 198.51.100.{n}")]);
    }
    assert_eq!(backend.arrivals().len(), 10);
}

#[test]
fn responses_can_refund_or_correct_a_cost() {
    let (gateway, _backend) = proxy(
        "rules = [{ name = 'login', paths = ['/login'], limits = ['2/h log'], refund_on_status = ['2XX', 302] },
                  { name = 'llm', paths = ['/llm'], limits = ['100/h log'], cost = 10, cost_header = 'x-cost' }]",
    );
    assert_eq!(
        gateway.statuses(4, "POST /login", &["X-Status: 302"]),
        [302; 4]
    );
    assert_eq!(
        gateway.statuses(3, "POST /login", &["X-Status: 401"]),
        [401, 401, 429]
    );
    for (cost, remaining) in [("3", "97"), ("junk", "87"), ("500", "0"), ("1", "0")] {
        assert_eq!(
            gateway
                .ask("GET /llm", &[&format!("X-Cost: {cost}")])
                .header("x-ratelimit-remaining"),
            Some(remaining)
        );
    }
}

#[test]
fn a_ban_covers_only_its_rule_and_a_shadow_rule_only_counts() {
    let (gateway, _backend) = proxy(
        "rules = [{ name = 'login', paths = ['/login'], limits = ['1/min log'], ban = { after = 2, within = '1h', for = '1 day' } },
                  { name = 'trial', limits = ['2/h log'], shadow = true }]",
    );
    assert_eq!(gateway.statuses(2, "POST /login", &[]), [200, 429]);
    assert_eq!(
        gateway.ask("POST /login", &[]).header("retry-after"),
        Some("86400")
    );
    for _ in 0..3 {
        let response = gateway.ask("GET /", &[]);
        assert_eq!(
            (response.status, response.header("x-ratelimit-limit")),
            (200, None)
        );
    }
    assert_eq!(
        gateway.metric(r#"decisions_total{rule="trial",outcome="shadow_denied"}"#),
        2.0
    );
    assert_eq!(
        gateway.metric(r#"decisions_total{rule="login",outcome="banned"}"#),
        1.0
    );
    for line in http(gateway.metrics, "GET /metrics", &[])
        .body
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE "))
    {
        assert!(
            include_str!("../../docs/gateway.md").contains(line.split(' ').next().unwrap()),
            "docs/gateway.md lacks {line}"
        );
    }
}

/// The engine's tests check the exact times, on a paused clock.
#[test]
fn the_proxy_holds_each_request_of_a_burst_until_its_turn_and_denies_the_excess() {
    let (node, _) = manual_node();
    let backend = Backend::start();
    let rules = "rules = [{ name = 'export', limits = ['2/s leaky burst 10'] }]";
    let gateway = Gateway::start(rules, &["--upstream", &backend.url, "--store", &node.url()]);
    let started = Instant::now();
    let mut statuses = std::thread::scope(|scope| {
        [(); 11]
            .map(|()| scope.spawn(|| gateway.ask("GET /", &[])))
            .map(|caller| caller.join().unwrap().status)
    });
    statuses.sort_unstable();
    assert_eq!(statuses[9..], [200, 429]);
    for (place, arrival) in backend.arrivals().into_iter().enumerate() {
        assert!(arrival - started >= Duration::from_millis(500) * place as u32);
    }
}

#[test]
fn the_proxy_forwards_the_request_untouched_but_for_hop_by_hop_headers() {
    let (gateway, _backend) = proxy("rules = []");
    let headers = [
        "Host: api.test",
        "X-Forwarded-For: 1.1.1.1",
        "Connection: x-private",
        "X-Private: 1",
        "x-oDD: é",
        "Upgrade: h2c",
    ];
    let response = gateway.ask("DELETE /a/../%2Fb//?q=%zz", &headers);
    let mut lines: Vec<_> = response.body.trim().lines().collect();
    lines.sort_unstable();
    assert_eq!(
        lines,
        [
            "DELETE /a/../%2Fb//?q=%zz HTTP/1.1",
            "Host: api.test",
            "Via: 1.1 tollgate",
            "X-Forwarded-For: 1.1.1.1, 127.0.0.1",
            "X-Forwarded-Proto: http",
            "x-oDD: é"
        ]
    );
    assert_eq!(response.header("keep-alive"), None);
    assert!(
        gateway
            .ask("GET http://elsewhere.test/x", &[])
            .body
            .starts_with("GET /x HTTP/1.1\r\nHost: elsewhere.test")
    );
    assert_eq!(gateway.ask("CONNECT elsewhere.test:80", &[]).status, 400);
    assert_eq!(
        Gateway::start("rules = []", &["--upstream", "http://127.0.0.1:0"])
            .ask("GET /", &[])
            .status,
        502
    );
}

#[test]
fn the_proxy_streams_bodies_and_passes_upgrades() {
    let (mut gateway, _backend) = proxy("rules = []");
    for head in [
        "Content-Length: 10",
        "X-Status: 101\r\nConnection: Upgrade\r\nUpgrade: echo",
    ] {
        let mut conn = gateway.process.connect();
        conn.send(format!("POST / HTTP/1.1\r\nHost: test\r\n{head}\r\n\r\n"));
        (&mut conn.0)
            .lines()
            .find(|line| line.as_ref().unwrap().is_empty());
        conn.send("half\n");
        assert!((&mut conn.0).lines().any(|line| line.unwrap() == "half"));
        conn.send("rest\n");
        let mut rest = [0; 5];
        conn.0.read_exact(&mut rest).unwrap();
        assert_eq!(&rest, b"rest\n");
    }
    assert!(gateway.process.stop().success());
}

#[test]
fn forward_auth_answers_for_the_request_in_the_headers() {
    let rules = "rules = [{ name = 'login', hosts = ['app.test'], methods = ['POST'], paths = ['/login'], limits = ['1/h log'] }]";
    let gateway = Gateway::start(rules, &["--deny-status", "403"]);
    let check = |uri: &str, hops: &str| {
        let uri = format!("X-Forwarded-Uri: {uri}");
        let hops = format!("X-Forwarded-For: {hops}");
        gateway.ask(
            "GET /check",
            &[
                &uri,
                &hops,
                "X-Forwarded-Method: POST",
                "X-Forwarded-Host: app.test",
            ],
        )
    };
    assert_eq!(
        check("/login", "1.1.1.1, 203.0.113.5").header("x-ratelimit-remaining"),
        Some("0")
    );
    assert_eq!(
        check("https://app.test/login/?a b", "2.2.2.2, 203.0.113.5").status,
        403
    );
    assert_eq!(
        [
            check("/login", "203.0.113.6").status,
            check("/other", "203.0.113.5").status
        ],
        [200, 200]
    );
    let lost = gateway.ask("POST /login", &[]);
    assert!(lost.status == 400 && lost.body.contains("X-Forwarded-Uri"));

    std::fs::write(
        gateway.file(),
        "[[rules]]\nname = 'r'\nlimits = []\nrefund_on_status = [200]",
    )
    .unwrap();
    let complaint = failure(&["gateway", "--rules", gateway.file().to_str().unwrap()]);
    assert!(complaint.contains("line 2, column 8") && complaint.contains("--upstream"));
}

#[test]
fn odd_requests_earn_nothing() {
    let (gateway, backend) =
        proxy("client = ['header:k']\nrules = [{ name = 'api', limits = ['1/h log'] }]");
    assert_eq!(gateway.statuses(2, "GET /", &[]), [200, 429]);
    assert_eq!(
        gateway
            .ask("GET /", &["K: unseen-by-the-backend", "Connection: k"])
            .status,
        429
    );
    assert_eq!(
        gateway
            .ask("GET /", &["Content-Type: application/grpc"])
            .status,
        429
    );
    assert_eq!(
        gateway
            .ask(&format!("GET /%2f../{}", "a/".repeat(30_000)), &["K: new"])
            .status,
        414
    );
    assert_eq!(backend.arrivals().len(), 1);
}

#[test]
fn hanging_up_does_not_escape_the_true_cost() {
    let (node, mut conn) = manual_node();
    let backend = Backend::start();
    let rules = "rules = [{ name = 'llm', limits = ['100/h log'], cost_header = 'x-cost' }]";
    let gateway = Gateway::start(rules, &["--upstream", &backend.url, "--store", &node.url()]);
    let stalled = backend.stall();
    let mut caller = TcpStream::connect(gateway.process.address).unwrap();
    let request = b"GET / HTTP/1.1\r\nHost: test\r\nX-Cost: 50\r\n\r\n";
    caller.write_all(request).unwrap();
    wait_for("the request to arrive", || backend.arrivals().len() == 1);
    // A reset, which the gateway notices before it answers the next request.
    let socket = socket2::SockRef::from(&caller);
    socket.set_linger(Some(Duration::ZERO)).unwrap();
    drop(caller);
    assert_eq!(gateway.ask("CONNECT test:80", &[]).status, 400);
    drop(stalled);
    wait_for("the true cost", || {
        conn.call("RL.INSPECT rl:ip=127.0.0.1").contains("used 50 ")
    });
}
