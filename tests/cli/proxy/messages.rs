//! What the proxy does to HTTP/1.1 requests and responses.

use std::io::{self, Read};

use super::peers::{GET, OK, Peer, Proxy, post};
use crate::support::{Backend, Gateway, assert_contains, assert_starts_with};

const NO_RULES: &str = "rules = []";
const DENY_ALL: &str = "rules = [{ name = 'a', limits = ['1/h log'], cost = 2 }]";
const EXPECT: &str = "Expect: 100-continue\r\n";

#[test]
fn raw_bytes_in_a_target_are_counted_and_passed_on_unchanged() {
    let rules = "rules = [{ name = 'a', by = ['query:f'], limits = ['2/h log'] }]";
    let proxy = Proxy::start(rules, &[]);
    let body = "GET /> HTTP/1.1";
    let raw = b"GET /<`x`>?f=\"a>1\"&g=\xff\xc3\xa9 HTTP/1.1\r\nHost: test\r\n\r\n";
    let encoded = b"GET /?f=%22a%3E1%22 HTTP/1.1\r\nHost: test\r\n\r\n";
    let first = post("/?f=\"a>1\"", body.len(), "") + body;
    let mut caller = proxy.call([first.as_bytes(), raw, encoded].concat());

    let mut backend = proxy.accept();
    assert_starts_with(&backend.head(), "POST /?f=\"a>1\" HTTP/1.1\r\n");
    assert_eq!(backend.take(body.len()), body);
    backend.send(OK.replace("OK", "OK\r\nConnection: close"));
    let mut backend = proxy.accept();
    let line = "GET /<`x`>?f=\"a>1\"&g=\\xff\\xc3\\xa9 HTTP/1.1\r\nHost: test\r\n";
    assert_starts_with(&backend.head(), line);
    backend.send(OK);
    assert_eq!([(); 3].map(|()| caller.status()), [200, 200, 429]);
}

#[test]
fn a_check_may_have_raw_bytes_in_its_own_target() {
    let gateway = Gateway::start("rules = [{ name = 'a', limits = ['1/h log'] }]", &[]);
    let statuses = gateway.statuses(2, "GET /check?f=a>1", &["X-Forwarded-Uri: /x?f=a>1"]);
    assert_eq!(statuses, [200, 429]);
}

#[test]
fn a_request_needs_exactly_one_host() {
    let proxy = Proxy::start("rules = [{ name = 'a', limits = ['1/h log'] }]", &[]);
    for headers in [
        "",
        "Host: a\r\nHost: b\r\n",
        "Host: a\r\nhost: a\r\n",
        "Host: a b\r\n",
        "Host: a\r\nConnection: host\r\n",
    ] {
        let mut caller = proxy.call(format!("GET / HTTP/1.1\r\n{headers}\r\n"));
        assert_eq!(caller.status(), 400, "{headers}");
    }
    let _caller = proxy.call("GET / HTTP/1.0\r\n\r\n");
    let head = proxy.accept().head();
    assert_contains(&head, "Host: 127.0.0.1:");
    assert_contains(&head, "Via: 1.0 tollgate\r\n");
}

#[test]
fn via_grows_and_only_a_trusted_proxy_names_the_scheme() {
    let backend = Backend::start();
    let headers = ["X-Forwarded-Proto: https", "Via: 1.1 edge"];
    for (trusted, scheme) in [("10.0.0.0/8", "http"), ("127.0.0.1", "https")] {
        let rules = format!("trusted_proxies = ['{trusted}']\nrules = []");
        let gateway = Gateway::start(&rules, &["--upstream", &backend.url]);
        let seen = gateway.ask("GET /", &headers).body;
        assert_contains(&seen, &format!("X-Forwarded-Proto: {scheme}\r\n"));
        assert_contains(&seen, "Via: 1.1 edge, 1.1 tollgate\r\n");
        let seen = gateway.ask("GET /", &[]).body;
        assert_contains(&seen, "X-Forwarded-Proto: http\r\n");
    }
}

#[test]
fn a_caller_is_told_to_continue_once_the_backend_agrees_or_says_nothing() {
    let proxy = Proxy::start(NO_RULES, &[]);
    for agreement in ["HTTP/1.1 100 Continue\r\n\r\n", ""] {
        let mut caller = proxy.call(post("/", 4, EXPECT));
        let mut backend = proxy.accept();
        assert_contains(&backend.head(), EXPECT);
        backend.send(agreement);
        assert_eq!(caller.head(), "HTTP/1.1 100 Continue\r\n\r\n");
        caller.send("body");
        assert_eq!(backend.take(4), "body");
        backend.send(OK.replace("OK", "OK\r\nConnection: close"));
        assert_eq!(caller.status(), 200);
    }
}

#[test]
fn a_request_that_is_refused_is_not_told_to_continue() {
    let proxy = Proxy::start(DENY_ALL, &[]);
    assert_starts_with(&proxy.call(post("/", 4, EXPECT)).head(), "HTTP/1.1 429");

    let proxy = Proxy::start(NO_RULES, &[]);
    let mut caller = proxy.call(post("/", 4, EXPECT));
    let mut backend = proxy.accept();
    backend.head();
    backend.send("HTTP/1.1 401 No\r\nContent-Length: 2\r\n\r\n");
    let head = caller.head();
    assert_starts_with(&head, "HTTP/1.1 401");
    assert_contains(&head, "Connection: close");
    backend.send("no");
    assert_eq!(caller.rest(), "no");
    assert_eq!(backend.rest(), "");
}

#[test]
fn a_caller_that_sends_a_large_body_before_it_reads_gets_its_refusal() {
    let body = vec![b'x'; 8 << 20];
    let proxy = Proxy::start(DENY_ALL, &[]);
    let mut caller = proxy.call(post("/", body.len(), ""));
    caller.send(&body);
    let head = caller.head();
    assert_starts_with(&head, "HTTP/1.1 429");
    assert_contains(&head, "Connection: close");

    // The same when it is the backend that refuses, and closes.
    let proxy = Proxy::start(NO_RULES, &[]);
    let mut caller = proxy.call(post("/", body.len(), ""));
    let mut backend = proxy.accept();
    std::thread::spawn(move || {
        backend.head();
        backend.take(100_000);
        backend.send("HTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n");
    });
    caller.send(&body);
    assert_eq!(caller.status(), 413);
}

#[test]
fn a_refusal_keeps_the_connection_if_the_whole_body_has_come() {
    let proxy = Proxy::start(DENY_ALL, &[]);
    let mut caller = proxy.call(post("/", 4, "") + "body");
    assert_eq!(caller.status(), 429);
    caller.send(GET);
    assert_eq!(caller.status(), 429);
}

#[test]
fn a_body_goes_on_to_a_backend_that_has_answered_early() {
    let proxy = Proxy::start(NO_RULES, &[]);
    let mut caller = proxy.call(post("/", 8, "") + "half");
    let mut backend = proxy.accept();
    backend.head();
    backend.send(OK);
    assert_eq!(caller.status(), 200);
    caller.send("rest");
    assert_eq!(backend.take(8), "halfrest");
}

#[test]
fn a_malformed_body_is_the_callers_fault() {
    let proxy = Proxy::start(NO_RULES, &[]);
    let request = "POST / HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n";
    assert_eq!(proxy.call(request).status(), 400);
}

#[test]
fn trailers_pass_both_ways() {
    let proxy = Proxy::start(NO_RULES, &[]);
    let message = "Trailer: sum\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nSum: 7\r\n\r\n";
    let start = "POST / HTTP/1.1\r\nHost: test\r\nTE: gzip, trailers\r\n";
    let mut caller = proxy.call(format!("{start}{message}"));
    let mut backend = proxy.accept();
    assert_contains(&backend.head(), "TE: trailers\r\n");
    assert_eq!(backend.head(), "1\r\na\r\n0\r\nSum: 7\r\n\r\n");
    backend.send(format!("HTTP/1.1 200 OK\r\n{message}"));
    caller.head();
    assert_eq!(caller.head(), "1\r\na\r\n0\r\nSum: 7\r\n\r\n");
}

#[cfg(target_os = "linux")]
#[test]
fn large_bodies_pass_in_constant_memory() {
    const LENGTH: usize = 128 << 20;
    fn pass(from: &mut Peer, to: &mut Peer) {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let piece = vec![b'x'; 1 << 20];
                (0..LENGTH / piece.len()).for_each(|_| from.send(&piece));
            });
            let passed = io::copy(&mut to.0.by_ref().take(LENGTH as u64), &mut io::sink());
            assert_eq!(passed.unwrap(), LENGTH as u64);
        });
    }

    let proxy = Proxy::start(NO_RULES, &[]);
    let mut caller = proxy.call(post("/", LENGTH, "").replace("POST", "PUT"));
    let mut backend = proxy.accept();
    backend.head();
    let before = proxy.gateway.process.peak_mib();
    pass(&mut caller, &mut backend);
    backend.send(format!(
        "HTTP/1.1 200 OK\r\nContent-Length: {LENGTH}\r\n\r\n"
    ));
    caller.head();
    pass(&mut backend, &mut caller);
    assert!(proxy.gateway.process.peak_mib() < before + 16);
}

#[test]
fn a_chunked_body_that_a_rule_reads_is_asked_for_and_keeps_its_trailers() {
    let rules = "rules = [{ name = 'a', by = ['form:u'], limits = ['1/h log'] }]";
    let proxy = Proxy::start(rules, &[]);
    let headers = "Expect: 100-continue\r\nTrailer: sum\r\nTransfer-Encoding: chunked";
    let mut caller = proxy.call(format!(
        "POST / HTTP/1.1\r\nHost: test\r\n{headers}\r\n\r\n"
    ));
    assert_eq!(caller.head(), "HTTP/1.1 100 Continue\r\n\r\n");
    caller.send("3\r\nu=a\r\n2\r\nnn\r\n0\r\nSum: 7\r\n\r\n");
    let mut backend = proxy.accept();
    backend.head();
    let body = "5\r\nu=ann\r\n0\r\nSum: 7\r\n\r\n";
    assert_eq!(backend.take(body.len()), body);
    backend.send(OK);
    assert_eq!(caller.status(), 200);
    assert_eq!(proxy.call(post("/", 5, "") + "u=ann").status(), 429);
}
