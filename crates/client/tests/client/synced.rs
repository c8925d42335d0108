//! What a synced key costs its node, and what becomes of its usage when the node fails.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::advance;
use tollgate_client::{Limiter, Request, Source};
use tollgate_node::Node;

use crate::support::{Relay, StoppedClock, node, patient, request, url, wait_for};

const INTERVAL: Duration = Duration::from_secs(10);

fn synced(limit: &str) -> Request {
    request(limit).synced(INTERVAL).unwrap()
}

/// Makes a key busy, and leaves exactly 5 hits that its node has not seen. It gives all the hits.
async fn hit_with_5_unsent(limiter: &Limiter, limit: &Request) -> u64 {
    let mut hits = 0;
    wait_for("the account to open", async || {
        hits += 1;
        limiter.hit("k", limit).await.unwrap().source == Source::Synced
    })
    .await;
    limiter.flush().await;
    for _ in 0..5 {
        assert_eq!(
            limiter.hit("k", limit).await.unwrap().source,
            Source::Synced
        );
    }
    hits + 5
}

async fn used(node: &Node, limit: &str) -> u64 {
    let direct = patient().connect([url(node.address())]).unwrap();
    let decision = direct.peek("k", request(limit)).await.unwrap();
    decision.limit - decision.remaining
}

async fn wait_for_source(limiter: &Limiter, source: Source) {
    wait_for("the link to change", async || {
        limiter.peek("probe", request("1/s")).await.unwrap().source == source
    })
    .await;
}

/// Makes the node unreachable, and lets the limiter notice.
async fn cut(relay: &Relay, limiter: &Limiter) {
    relay.broken.store(true, SeqCst);
    wait_for_source(limiter, Source::FailedOpen).await;
}

async fn skip(time: Duration) {
    let _clock = StoppedClock::new();
    advance(time).await;
    yield_now().await;
}

#[tokio::test]
async fn usage_that_was_never_sent_is_sent_when_the_node_is_back() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let limiter = patient().connect([relayed]).unwrap();
    let limit = synced("1000/h fixed");
    let hits = hit_with_5_unsent(&limiter, &limit).await;
    cut(&relay, &limiter).await;
    skip(INTERVAL).await;
    wait_for("the failure policy to take over", async || {
        limiter.peek("k", &limit).await.unwrap().source == Source::FailedOpen
    })
    .await;
    assert_eq!(used(&node, "1000/h fixed").await, hits - 5);

    relay.broken.store(false, SeqCst);
    wait_for("the usage to be sent", async || {
        used(&node, "1000/h fixed").await == hits
    })
    .await;
    limiter.flush().await;
    assert_eq!(used(&node, "1000/h fixed").await, hits);
}

#[tokio::test]
async fn unsent_usage_is_dropped_once_its_window_has_passed() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let limiter = patient().connect([relayed]).unwrap();
    let limit = synced("1000/s fixed").and("1000/h fixed".parse().unwrap());
    let hits = hit_with_5_unsent(&limiter, &limit.unwrap()).await;
    cut(&relay, &limiter).await;
    limiter.flush().await;
    skip(Duration::from_secs(2)).await;
    relay.broken.store(false, SeqCst);
    wait_for_source(&limiter, Source::Store).await;
    limiter.flush().await;
    assert_eq!(used(&node, "1000/s fixed").await, hits - 5);
    assert_eq!(used(&node, "1000/h fixed").await, hits);
}

#[tokio::test]
async fn usage_whose_reply_was_lost_is_not_sent_again() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let limiter = patient().connect([relayed]).unwrap();
    let hits = hit_with_5_unsent(&limiter, &synced("1000/h fixed")).await;
    relay.broken.store(true, SeqCst);
    limiter.flush().await;
    relay.broken.store(false, SeqCst);
    wait_for_source(&limiter, Source::Store).await;
    limiter.flush().await;
    assert_eq!(used(&node, "1000/h fixed").await, hits);
}

#[tokio::test]
async fn quiet_keys_cost_about_one_command_a_hit() {
    for (hits_each, expected_commands) in [(1, 1000), (2, 3000)] {
        let node = node(|_| ());
        let (relay, relayed) = Relay::to(&node).await;
        let limiter = patient().connect([relayed]).unwrap();
        wait_for_source(&limiter, Source::Store).await;
        let before = relay.commands.load(SeqCst);
        let _clock = StoppedClock::new();
        let limit = synced("9/h fixed");
        for caller in 0..1000 {
            for _ in 0..hits_each {
                limiter.hit(caller.to_string(), &limit).await.unwrap();
            }
        }
        let rounds = 12;
        for _ in 0..rounds {
            // Its reply comes after those to the syncs that were due.
            limiter.peek("probe", request("1/s")).await.unwrap();
            advance(INTERVAL).await;
        }
        let commands = relay.commands.load(SeqCst) - before - rounds;
        assert_eq!(commands, expected_commands);
    }
}
