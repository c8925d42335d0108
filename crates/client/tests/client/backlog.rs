//! A process that is behind with its own work. Each test's clock moves only when the test moves it.

use std::io::Write;
use std::net::TcpListener;
use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::runtime::Builder;
use tokio::task::yield_now;
use tokio::time::advance;
use tollgate_client::{Limiter, Source};
use tollgate_node::Node;

use crate::support::{
    Relay, StoppedClock, node, patient, request, url, wait_for, wait_until_served,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_millis(50);
/// Long enough to open the breaker, if it were the node's silence.
const BACKLOG: Duration = Duration::from_secs(1);

async fn limit_holds_through_a_backlog(limiter: &Limiter) {
    let limit = request("1000/h log");
    let mut hits: Vec<_> = (0..9000)
        .map(|_| Box::pin(limiter.hit("k", &limit)))
        .collect();
    // The calls are made, and the link's task does not get its turn for a long time.
    for hit in &mut hits {
        assert!(hit.now_or_never().is_none());
    }
    advance(BACKLOG).await;
    let decisions: Vec<_> = join_all(hits).await.into_iter().flatten().collect();
    let from_store = decisions.iter().filter(|hit| hit.source == Source::Store);
    assert_eq!(from_store.count(), 9000);
    assert_eq!(decisions.iter().filter(|hit| hit.allowed).count(), 1000);
}

#[tokio::test]
async fn calls_that_are_written_late_are_still_decided_by_the_node() {
    let node = node(|_| ());
    let _clock = StoppedClock::new();
    let limiter = Limiter::connect([url(node.address())]).unwrap();
    wait_until_served(&limiter).await;
    limit_holds_through_a_backlog(&limiter).await;
}

#[tokio::test]
async fn a_backlog_during_the_first_dial_is_no_outage() {
    let node = node(|_| ());
    let _clock = StoppedClock::new();
    let limiter = Limiter::connect([url(node.address())]).unwrap();
    limit_holds_through_a_backlog(&limiter).await;
}

/// Blocks the thread until the node has replied to a hit on `k`.
fn block_until_answered(node: &Node) {
    let address = url(node.address());
    let watch = async || {
        let direct = patient().connect([&address]).unwrap();
        let has_run = async || !direct.inspect("k").await.unwrap().counters.is_empty();
        wait_for("the hit to run", has_run).await;
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let runtime = Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(watch());
        });
    });
}

#[test]
fn a_reply_that_waits_behind_other_sockets_is_in_time() {
    // One worker answers the hit before it answers anybody who has seen it.
    let node = node(|config| config.threads = NonZeroUsize::MIN);
    let mut runtime = Builder::new_current_thread();
    let runtime = runtime.enable_all().max_io_events_per_tick(1).build();
    runtime.unwrap().block_on(async {
        let _clock = StoppedClock::new();
        let limiter = Limiter::connect([url(node.address())]).unwrap();
        wait_until_served(&limiter).await;
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut callers = Vec::new();
        for _ in 0..50 {
            let mut caller = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            caller.write_all(b"a request").unwrap();
            let (served, _) = listener.accept().unwrap();
            served.set_nonblocking(true).unwrap();
            callers.push((caller, tokio::net::TcpStream::from_std(served).unwrap()));
        }

        let mut hit = Box::pin(limiter.hit("k", request("9/h log")));
        assert!((&mut hit).now_or_never().is_none());
        yield_now().await;
        block_until_answered(&node);
        advance(BACKLOG).await;
        assert_eq!(hit.await.unwrap().source, Source::Store);
    });
}

#[tokio::test]
async fn a_frozen_node_is_given_only_its_timeout() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let _clock = StoppedClock::new();
    let limiter = Limiter::connect([relayed]).unwrap();
    wait_until_served(&limiter).await;
    relay.frozen.store(true, SeqCst);
    let commands = relay.commands.load(SeqCst);
    let mut hit = Box::pin(limiter.hit("k", request("9/h log")));
    while relay.commands.load(SeqCst) == commands {
        assert!((&mut hit).now_or_never().is_none());
        yield_now().await;
    }
    // A timer is rounded up to a millisecond.
    advance(DEFAULT_TIMEOUT + Duration::from_millis(1)).await;
    assert_eq!(hit.await.unwrap().source, Source::FailedOpen);
}
