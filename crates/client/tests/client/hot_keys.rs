//! Keys that are too busy to send every hit.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::future::join_all;
use tollgate_client::Source;

use crate::support::{Relay, StoppedClock, node, patient, request, url, wait_for};

#[tokio::test]
async fn a_flood_on_a_denied_key_reaches_its_node_about_once_a_second() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let limiter = patient().connect([relayed]).unwrap();
    let limit = request("1/h log");
    let clock = StoppedClock::new();
    let mut allowed = 0;
    // 64 callers hit every 5 ms, for 5 s.
    for _ in 0..1000 {
        for hit in join_all((0..64).map(|_| limiter.hit("k", &limit))).await {
            allowed += u32::from(hit.unwrap().allowed);
        }
        tokio::time::advance(Duration::from_millis(5)).await;
    }
    assert_eq!(allowed, 1);
    let denial = limiter.recent_denial("k", &limit).unwrap();
    assert_eq!(denial.source, Source::RecentDenial);
    assert_eq!(limiter.recent_denial("k", request("2/h log")), None);
    // HELLO, the first hit of each caller, and a renewal every 0.9 s.
    assert_eq!(relay.commands.load(SeqCst), 1 + 64 + 5);
    drop(clock);

    patient()
        .connect([url(node.address())])
        .unwrap()
        .reset("k")
        .await
        .unwrap();
    wait_for("somebody else's reset to be noticed", async || {
        limiter.hit("k", &limit).await.unwrap().allowed
    })
    .await;
}

#[tokio::test]
async fn a_synced_key_is_counted_here_and_sent_exactly() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let limiter = patient().connect([relayed]).unwrap();
    let plain = request("5000/h fixed")
        .and("9000/d token".parse().unwrap())
        .unwrap();
    let synced = plain.clone().synced(Duration::from_secs(3600)).unwrap();
    let mut allowed = 0;
    wait_for("the account to open", async || {
        allowed += 1;
        limiter.hit("k", &synced).await.unwrap().source == Source::Synced
    })
    .await;
    limiter.flush().await;
    let sent = relay.commands.load(SeqCst);
    limiter.refund("k", &synced).await.unwrap();
    for _ in 0..6000 {
        allowed += u64::from(limiter.hit("k", &synced).await.unwrap().allowed);
    }
    assert_eq!((allowed, relay.commands.load(SeqCst)), (5001, sent));
    limiter.flush().await;
    assert_eq!(
        limiter
            .peek("k", request("9000/d token"))
            .await
            .unwrap()
            .remaining,
        4000
    );
}

#[tokio::test]
async fn synced_hits_are_sent_on_the_interval_and_other_processes_usage_is_learnt() {
    let node = node(|_| ());
    let [first, second] = [(); 2].map(|()| patient().connect([url(node.address())]).unwrap());
    let plain = request("100000/h fixed");
    let mut hits = 0;
    let synced = plain.clone().synced(Duration::from_millis(20)).unwrap();
    wait_for("the account to open", async || {
        hits += 1;
        first.hit("k", &synced).await.unwrap().source == Source::Synced
    })
    .await;
    wait_for("the sync", async || {
        second.peek("k", &plain).await.unwrap().remaining == 100_000 - hits
    })
    .await;
    second
        .charge("k", plain.cost(100_000).unwrap())
        .await
        .unwrap();
    wait_for("the denial", async || {
        !first.hit("k", &synced).await.unwrap().allowed
    })
    .await;
}
