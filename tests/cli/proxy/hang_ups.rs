//! Callers that half-close, and callers that go.

use std::io::Write;

use super::peers::{GET, OK, Peer, Proxy, post};
use crate::support::wait_for;

const STREAM: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
const QUEUE: &str = "rules = [{ name = 'a', limits = ['1/h leaky burst 5'] }]";

#[test]
fn a_caller_that_half_closes_gets_its_answer() {
    let proxy = Proxy::start("rules = []", &[]);
    let mut caller = proxy.call(GET);
    caller.half_close();
    let mut backend = proxy.accept();
    backend.head();
    // The answer is slow enough for the caller to be probed.
    let probe = caller.take(1);
    backend.send(STREAM);
    assert!((probe + &caller.head()).starts_with("HTTP/1.1 200 OK\r\n"));

    // Its response may pause for longer than it takes to find that another caller has gone.
    let mut other = proxy.call(GET);
    let mut other_backend = proxy.accept();
    other_backend.head();
    other_backend.send(STREAM);
    other.head();
    drop(other);
    assert_eq!(other_backend.rest(), "");
    backend.send("2\r\nok\r\n0\r\n\r\n");
    assert_eq!(caller.rest(), "2\r\nok\r\n0\r\n\r\n");
}

#[test]
fn a_caller_that_hangs_up_frees_its_connection_to_the_backend() {
    let proxy = Proxy::start("rules = []", &[]);
    let caller = proxy.call(GET);
    let mut backend = proxy.accept();
    backend.head();
    drop(caller);
    assert_eq!(backend.rest(), "");
}

/// A proxy whose queue holds every further request.
fn proxy_that_holds() -> Proxy {
    let proxy = Proxy::start(QUEUE, &[]);
    let mut first = proxy.call(GET);
    let mut backend = proxy.accept();
    backend.head();
    backend.send(OK);
    assert_eq!(first.status(), 200);
    proxy
}

fn wait_for_held(proxy: &Proxy, count: f64) {
    wait_for("held requests", || {
        proxy.gateway.metric("held_requests") == count
    });
}

#[test]
fn a_held_request_is_dropped_when_its_caller_half_closes() {
    let proxy = proxy_that_holds();
    let mut caller = proxy.call(GET);
    wait_for_held(&proxy, 1.0);
    caller.half_close();
    assert_eq!(caller.rest(), "");
    wait_for_held(&proxy, 0.0);
}

#[test]
fn a_hang_up_behind_a_body_that_is_not_being_read_is_noticed() {
    let proxy = proxy_that_holds();
    let Peer(caller) = proxy.call(post("/", 1 << 30, ""));
    wait_for_held(&proxy, 1.0);
    let mut caller = caller.into_inner();
    caller.set_nonblocking(true).unwrap();
    while caller.write(&[0; 1 << 16]).is_ok() {}
    drop(caller);
    wait_for_held(&proxy, 0.0);
}
