//! Nodes that die, freeze, or lose replies.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tollgate_client::{Error, FailurePolicy, Limiter, Source};

use crate::support::{
    Relay, StoppedClock, node, patient, request, url, wait_for, wait_until_served,
};

#[tokio::test]
async fn each_policy_answers_for_a_dead_node() {
    let limit = request("8/h token burst 12");
    for (policy, source, allowed) in [
        (FailurePolicy::Open, Source::FailedOpen, 9),
        (FailurePolicy::Closed, Source::FailedClosed, 0),
        (
            FailurePolicy::Local { instances: 4 },
            Source::FailedLocal,
            3,
        ),
        (
            FailurePolicy::Local { instances: 100 },
            Source::FailedLocal,
            1,
        ),
    ] {
        let limiter = patient()
            .on_failure(policy)
            .connect(["redis://127.0.0.1:0"])
            .unwrap();
        let hits: Vec<_> = join_all([(); 9].map(|()| limiter.hit("k", &limit)))
            .await
            .into_iter()
            .flatten()
            .collect();
        assert_eq!(hits.iter().filter(|hit| hit.source == source).count(), 9);
        assert_eq!(
            hits.iter().filter(|hit| hit.allowed).count(),
            allowed,
            "{policy:?}"
        );
        assert_eq!(limiter.reset("k").await, Err(Error::Unavailable));
    }
}

#[tokio::test]
async fn a_local_share_has_room_for_a_costly_request() {
    let limiter = patient()
        .on_failure(FailurePolicy::Local { instances: 4 })
        .connect(["redis://127.0.0.1:0"])
        .unwrap();
    for limit in ["10/h token", "10/h log"] {
        let dear = request(limit).cost(5).unwrap();
        assert!(limiter.hit("k", &dear).await.unwrap().allowed);
        assert!(limiter.hit("k", &dear).await.unwrap().retry_after.is_some());
    }
}

#[tokio::test]
async fn a_wrong_password_is_an_error_and_not_an_outage() {
    let node = node(|config| config.password = Some("right".into()));
    for (login, code) in [(":s3cret@", "WRONGPASS"), ("", "NOAUTH")] {
        let limiter = patient()
            .connect([format!("redis://{login}{}", node.address())])
            .unwrap();
        for _ in 0..3 {
            let error = limiter
                .hit("k", request("1/s"))
                .await
                .unwrap_err()
                .to_string();
            assert!(error.contains(code) && !error.contains("s3cret"), "{error}");
        }
    }
}

#[tokio::test]
async fn a_lost_reply_does_not_count_twice() {
    let node = node(|_| ());
    let (relay, url) = Relay::to(&node).await;
    let limiter = patient().connect([url]).unwrap();
    let limit = request("9/h log");
    wait_until_served(&limiter).await;
    relay.broken.store(true, SeqCst);
    assert_eq!(
        limiter.hit("k", &limit).await.unwrap().source,
        Source::FailedOpen
    );
    relay.broken.store(false, SeqCst);
    wait_until_served(&limiter).await;
    assert_eq!(limiter.peek("k", &limit).await.unwrap().remaining, 8);
}

#[tokio::test]
async fn cancelled_calls_do_not_disturb_the_replies_of_others() {
    let node = node(|_| ());
    let limiter = patient().connect([url(node.address())]).unwrap();
    join_all((1..500).map(async |count| {
        let mut doomed = Box::pin(limiter.hit("other", request("100000/h")));
        assert!((&mut doomed).now_or_never().is_none());
        if count % 2 == 0 {
            tokio::task::yield_now().await;
        }
        drop(doomed);
        assert_eq!(
            limiter
                .peek("k", request(&format!("{count}/h")))
                .await
                .unwrap()
                .limit,
            count
        );
    }))
    .await;
}

#[tokio::test]
async fn a_frozen_node_opens_the_breaker_and_late_replies_go_to_nobody() {
    let node = node(|_| ());
    let (relay, url) = Relay::to(&node).await;
    let limiter = Limiter::connect([url]).unwrap();
    wait_until_served(&limiter).await;
    relay.frozen.store(true, SeqCst);
    assert_eq!(
        limiter.hit("k", request("111/h")).await.unwrap().source,
        Source::FailedOpen
    );
    relay.frozen.store(false, SeqCst);
    let next = limiter.peek("k", request("222/h")).await.unwrap();
    assert!(
        next.limit == 222 || next.source == Source::FailedOpen,
        "{next:?}"
    );

    relay.frozen.store(true, SeqCst);
    wait_for("calls to return at once", async || {
        limiter.hit("k", request("99999/h")).await.unwrap();
        limiter
            .hit("k", request("99999/h"))
            .now_or_never()
            .is_some()
    })
    .await;
    relay.frozen.store(false, SeqCst);
    wait_until_served(&limiter).await;
}

#[tokio::test]
async fn a_thousand_callers_make_no_reconnect_storm() {
    let node = node(|_| ());
    let (relay, url) = Relay::to(&node).await;
    let clock = StoppedClock::new();
    let limiter = Limiter::connect([url]).unwrap();
    let limit = request("9/h");
    relay.broken.store(true, SeqCst);
    // For one second.
    for _ in 0..20 {
        for hit in join_all((0..1000).map(|_| limiter.hit("k", &limit))).await {
            assert_eq!(hit.unwrap().source, Source::FailedOpen);
        }
        tokio::time::advance(Duration::from_millis(50)).await;
    }
    assert!(relay.dials.load(SeqCst) <= 14);
    drop(clock);
    relay.broken.store(false, SeqCst);
    wait_until_served(&limiter).await;
}

#[tokio::test]
async fn a_dead_nodes_keys_go_to_the_next_and_come_back() {
    let nodes = [(); 3].map(|()| node(|_| ()));
    let (relay, relayed) = Relay::to(&nodes[0]).await;
    let limiter = patient()
        .connect([relayed, url(nodes[1].address()), url(nodes[2].address())])
        .unwrap();
    let limit = request("9/h log");
    join_all((0..300).map(|n| limiter.hit(n.to_string(), &limit))).await;
    let remembered = async |limiter: &Limiter| {
        let peeks = join_all((0..300).map(|n| limiter.peek(n.to_string(), &limit)))
            .await
            .into_iter()
            .flatten();
        peeks
            .map(|peek| (peek.source == Source::Store).then_some(9 - peek.remaining))
            .sum::<Option<u64>>()
    };
    let on_first = remembered(&patient().connect([url(nodes[0].address())]).unwrap())
        .await
        .unwrap();
    assert!(on_first > 0);
    relay.broken.store(true, SeqCst);
    wait_for("the others to take over", async || {
        remembered(&limiter).await == Some(300 - on_first)
    })
    .await;
    relay.broken.store(false, SeqCst);
    wait_for("the keys to come back", async || {
        remembered(&limiter).await == Some(300)
    })
    .await;
}
