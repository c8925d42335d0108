//! Backends that do not answer.

use std::net::TcpStream;

use super::peers::{GET, OK, Peer, Proxy, backend, post};
use crate::support::{Gateway, assert_contains, failure};

/// A backend that answers a connection's first request, and sends `last_words` for its second.
fn closing_backend(last_words: &'static str) -> Gateway {
    let url = backend(move |stream: TcpStream| {
        std::thread::spawn(move || {
            let mut peer = Peer::new(stream);
            let request = read_request(&mut peer);
            let length = request.len();
            peer.send(format!(
                "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n{request}"
            ));
            if !read_request(&mut peer).is_empty() {
                peer.send(last_words);
            }
        });
    });
    Gateway::start("rules = []", &["--upstream", &url])
}

fn read_request(peer: &mut Peer) -> String {
    let head = peer.head();
    let Some((_, rest)) = head.split_once("Content-Length: ") else {
        return head;
    };
    let body = peer.take(rest.lines().next().unwrap().parse().unwrap());
    head + &body
}

/// The statuses of a request that is sent several times, so that some go on reused connections.
fn statuses(gateway: &Gateway, request: &str) -> Vec<u16> {
    let ask = |_| Peer::calling(gateway.process.address, request).status();
    (0..10).map(ask).collect()
}

#[test]
fn an_idempotent_request_is_repeated_if_a_reused_connection_closes() {
    let gateway = closing_backend("");
    assert_eq!(statuses(&gateway, GET), [200; 10]);
    for _ in 0..10 {
        let response = crate::support::http_with_body(gateway.process.address, "PUT /a>", &[], "b");
        assert!(response.body.starts_with("PUT /a> ") && response.body.ends_with("\r\n\r\nb"));
    }
}

#[test]
fn other_requests_are_not_repeated() {
    let gateway = closing_backend("");
    assert!(statuses(&gateway, &(post("/", 1, "") + "b")).contains(&502));
    let large = post("/", 100_000, "").replace("POST", "PUT") + &"b".repeat(100_000);
    assert!(statuses(&gateway, &large).contains(&502));
    assert!(statuses(&closing_backend("HTTP/1.1 2"), GET).contains(&502));
}

#[test]
fn a_request_that_fails_on_a_new_connection_is_not_repeated() {
    let proxy = Proxy::start("rules = []", &[]);
    let mut caller = proxy.call(GET);
    proxy.accept().head();
    assert_eq!(caller.status(), 502);
    assert!(!proxy.has_connected());
}

#[test]
fn the_proxy_closes_an_idle_connection_to_the_backend() {
    let proxy = Proxy::start("rules = []", &[]);
    let mut caller = proxy.call(GET);
    let mut backend = proxy.accept();
    backend.head();
    backend.send(OK);
    assert_eq!(caller.status(), 200);
    assert_eq!(backend.rest(), "");
}

#[test]
fn a_backend_that_never_answers_gives_504() {
    for protocol in [&[][..], &["--upstream-http2"]] {
        let flags = [&["--upstream-timeout", "100ms"], protocol].concat();
        let proxy = Proxy::start("rules = []", &flags);
        let mut caller = proxy.call(GET);
        let mut backend = proxy.accept();
        assert_eq!(caller.status(), 504);
        backend.rest();

        // Nor does it read.
        let mut caller = proxy.call(post("/", 32 << 20, ""));
        caller.send(vec![0; 32 << 20]);
        assert_eq!(caller.status(), 504);
    }
    let flags = [
        "--upstream",
        "http://127.0.0.1:1",
        "--upstream-timeout",
        "0s",
    ];
    let complaint = failure(&[&["gateway", "--rules", "none"], &flags[..]].concat());
    assert_contains(&complaint, "--upstream-timeout");
}

#[test]
fn the_timeout_spares_a_slow_upload_and_a_quiet_response() {
    let proxy = Proxy::start("rules = []", &["--upstream-timeout", "1s"]);
    let mut uploader = proxy.call(post("/", 8, "") + "half");
    let mut upload = proxy.accept();
    upload.head();
    let mut reader = proxy.call(GET);
    let mut stream = proxy.accept();
    stream.head();
    stream.send(OK.trim_end_matches("ok"));

    // A later request times out, so the time has passed for these two as well.
    assert_eq!(proxy.call(GET).status(), 504);
    uploader.send("rest");
    assert_eq!(upload.take(8), "halfrest");
    upload.send(OK);
    stream.send("ok");
    assert_eq!([uploader.status(), reader.status()], [200, 200]);
}
