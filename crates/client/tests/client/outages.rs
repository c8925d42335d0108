//! Reservations and plain counters, when a node or the way to it fails.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tollgate_client::{Error, FailurePolicy, Limiter, Source};
use tollgate_node::Node;

use crate::support::{
    Relay, node, patient, request, reservations_on, set_clock, url, wait_for, wait_until_served,
};

const DEAD_NODE: &str = "redis://127.0.0.1:0";
const HOUR: Duration = Duration::from_secs(3600);
const QUARTER: FailurePolicy = FailurePolicy::Local { instances: 4 };

/// Units in use on `9/h log`, as the node itself has it.
async fn used_on(node: &Node, key: &str) -> u64 {
    let direct = patient().connect([url(node.address())]).unwrap();
    9 - direct
        .peek(key, request("9/h log"))
        .await
        .unwrap()
        .remaining
}

async fn cut_off(relay: &Relay, limiter: &Limiter) {
    relay.broken.store(true, SeqCst);
    // The first call cuts the connection. The second waits for the dial, which fails.
    for _ in 0..2 {
        let peek = limiter.peek("probe", request("1/s")).await;
        assert!(!peek.is_ok_and(|peek| peek.source == Source::Store));
    }
}

#[tokio::test]
async fn a_hit_and_its_settlement_are_resent_over_a_cut_connection_and_count_once() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let limiter = patient().connect([relayed]).unwrap();
    wait_until_served(&limiter).await;
    relay.cuts_next_reply.store(true, SeqCst);
    let guard = limiter.reserve("k", request("9/h log")).await.unwrap();
    let decision = guard.decision();
    assert_eq!((decision.source, decision.remaining), (Source::Store, 8));
    assert_eq!(relay.dials.load(SeqCst), 2);

    relay.cuts_next_reply.store(true, SeqCst);
    let settled = guard.settle_with(request("9/h log").cost(3).unwrap()).await;
    assert_eq!(settled, Ok(false));
    assert_eq!(used_on(&node, "k").await, 3);
}

#[tokio::test]
async fn a_hit_that_a_frozen_node_answers_too_late_is_cancelled() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let builder = Limiter::builder().timeout(Duration::from_millis(500));
    let limiter = builder
        .on_failure(FailurePolicy::Closed)
        .connect([relayed])
        .unwrap();
    wait_until_served(&limiter).await;
    relay.frozen.store(true, SeqCst);
    let both = request("9/h log")
        .and("1/h concurrent".parse().unwrap())
        .unwrap();
    let guard = limiter.reserve("k", both).await.unwrap();
    assert_eq!(guard.decision().source, Source::FailedClosed);
    wait_for("the hit to run", async || used_on(&node, "k").await == 1).await;
    // The first cancel is lost with this connection.
    wait_for("a new dial", async || relay.dials.load(SeqCst) > 1).await;

    relay.frozen.store(false, SeqCst);
    wait_for("the cancel", async || used_on(&node, "k").await == 0).await;
    assert_eq!(reservations_on(&node, "k").await, 0);
}

#[tokio::test]
async fn a_hit_whose_future_is_dropped_is_cancelled_before_its_id_is_used_again() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let limiter = patient().connect([relayed]).unwrap();
    let job = |cost| request("9/h log").cost(cost).unwrap().id("job").unwrap();
    wait_until_served(&limiter).await;
    relay.frozen.store(true, SeqCst);
    let mut abandoned = Box::pin(limiter.hit("k", job(5)));
    assert!((&mut abandoned).now_or_never().is_none());
    wait_for("the hit to run", async || used_on(&node, "k").await == 5).await;
    drop(abandoned);

    // The cancel's reply is lost, so it is sent again. That must still come before the new hit.
    relay.cuts_next_reply.store(true, SeqCst);
    relay.frozen.store(false, SeqCst);
    assert_eq!(limiter.hit("k", job(2)).await.unwrap().remaining, 7);
    limiter.flush().await;
    assert_eq!(used_on(&node, "k").await, 2);
    assert_eq!(reservations_on(&node, "k").await, 1);
}

#[tokio::test]
async fn settlements_and_renewals_go_on_after_an_outage() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let limiter = patient().on_failure(QUARTER).connect([relayed]).unwrap();
    let places = request("1/900ms concurrent");
    let _renewed = limiter.reserve("renewed", &places).await.unwrap();
    let settled = limiter
        .reserve("settled", request("9/h log"))
        .await
        .unwrap();
    cut_off(&relay, &limiter).await;
    set_clock(&node, 800).await;
    let true_cost = request("9/h log").cost(4).unwrap();
    assert_eq!(
        settled.settle_with(true_cost).await,
        Err(Error::Unavailable)
    );
    assert_eq!(used_on(&node, "settled").await, 1);

    relay.broken.store(false, SeqCst);
    wait_for("the settlement", async || {
        used_on(&node, "settled").await == 4
    })
    .await;
    wait_for("a renewal", async || {
        let peek = limiter.peek("renewed", &places).await.unwrap();
        peek.reset_after == Duration::from_millis(900)
    })
    .await;
}

#[tokio::test]
async fn what_the_local_policy_reserved_is_settled_there_after_the_node_is_back() {
    let node = node(|_| ());
    let (relay, relayed) = Relay::to(&node).await;
    let limiter = patient().connect([relayed]).unwrap().without_fallback();
    let local = limiter.policy_only(QUARTER);
    let tokens = request("4000/400d token");
    let both = request("4/h concurrent").and("4000/400d token".parse().unwrap());
    let both = both.unwrap();
    cut_off(&relay, &limiter).await;
    assert_eq!(
        limiter.reserve("k", &both).await.err(),
        Some(Error::Unavailable)
    );
    let guard = local.reserve("k", &both).await.unwrap();
    assert_eq!(guard.decision().source, Source::FailedLocal);
    assert_eq!(
        (guard.limits()[0].limit, guard.limits()[1].limit),
        (1, 1000)
    );
    assert!(!local.reserve("k", &both).await.unwrap().decision().allowed);

    relay.broken.store(false, SeqCst);
    wait_for("the store", async || {
        limiter.peek("k", &tokens).await.is_ok()
    })
    .await;
    let true_cost = tokens.clone().cost(500).unwrap();
    assert_eq!(guard.settle_with(true_cost).await, Ok(true));
    let after = local.peek_all("k", &both).await.unwrap();
    assert_eq!(
        (after.limits[0].remaining, after.limits[1].remaining),
        (1, 500)
    );
    assert_eq!(limiter.peek("k", &tokens).await.unwrap().remaining, 4000);
}

#[tokio::test]
async fn open_and_closed_hold_nothing_and_hide_no_mistake() {
    let places = request("1 concurrent");
    for (policy, source) in [
        (FailurePolicy::Open, Source::FailedOpen),
        (FailurePolicy::Closed, Source::FailedClosed),
    ] {
        let limiter = patient().on_failure(policy).connect([DEAD_NODE]).unwrap();
        for guard in join_all([(); 2].map(|()| limiter.reserve("k", &places))).await {
            let guard = guard.unwrap();
            assert_eq!(guard.decision().source, source);
            assert_eq!(guard.decision().allowed, policy == FailurePolicy::Open);
            assert!(guard.limits().is_empty());
            assert_eq!(guard.settle().await, Ok(false));
        }
        let full = limiter.peek_all("k", &places).await.unwrap();
        assert!(full.decision.source == source && full.limits.is_empty());
        assert!(matches!(
            limiter.hit("k", &places).await,
            Err(Error::Invalid(_))
        ));
        assert_eq!(limiter.settle("k", "a").await, Err(Error::Unavailable));
        assert_eq!(limiter.renew("k", "a", HOUR).await, Err(Error::Unavailable));
        assert_eq!(
            limiter.increment("k", 1, None).await,
            Err(Error::Unavailable)
        );
        assert_eq!(limiter.count("k").await, Err(Error::Unavailable));
    }
}

#[tokio::test]
async fn the_local_policy_settles_only_its_own_ids_and_counts_plain_counters() {
    let limiter = patient().on_failure(QUARTER).connect([DEAD_NODE]).unwrap();
    let job = request("4 concurrent").id("job").unwrap();
    assert!(limiter.hit("k", &job).await.unwrap().allowed);
    assert_eq!(limiter.renew("k", "job", HOUR).await, Ok(true));
    assert_eq!(limiter.settle("k", "job").await, Ok(true));
    assert_eq!(limiter.settle("k", "job").await, Err(Error::Unavailable));

    let count = limiter.increment("n", 3, None).await.unwrap();
    assert_eq!((count.value, count.source), (3, Source::FailedLocal));
    assert_eq!(limiter.count("n").await, Ok(count));
    assert_eq!(limiter.delete("n").await, Err(Error::Unavailable));
    assert_eq!(limiter.count("n").await.unwrap().value, 0);
}

#[tokio::test]
async fn a_reservation_stays_with_the_independent_node_that_made_it() {
    let nodes = [(); 2].map(|()| node(|_| ()));
    let (relay, relayed) = Relay::to(&nodes[0]).await;
    let limiter = patient()
        .connect([relayed, url(nodes[1].address())])
        .unwrap();
    let limit = request("9/h log");
    let mut key = String::new();
    let mut on_first = None;
    while on_first.is_none() {
        key.push('k');
        let guard = limiter.reserve(&key, &limit).await.unwrap();
        if used_on(&nodes[0], &key).await == 1 {
            on_first = Some(guard);
        }
    }
    let used = async || {
        let peek = limiter.peek(&key, &limit).await.unwrap();
        (peek.source == Source::Store).then_some(9 - peek.remaining)
    };

    relay.broken.store(true, SeqCst);
    wait_for("the key to move", async || used().await == Some(0)).await;
    let on_second = limiter.reserve(&key, &limit).await.unwrap();
    limiter
        .hit(&key, limit.clone().id("bare").unwrap())
        .await
        .unwrap();
    assert_eq!(on_first.unwrap().cancel().await, Err(Error::Unavailable));

    relay.broken.store(false, SeqCst);
    wait_for("the cancel", async || used_on(&nodes[0], &key).await == 0).await;
    assert_eq!((used().await, used_on(&nodes[1], &key).await), (Some(0), 2));
    assert_eq!(on_second.cancel().await, Ok(true));
    assert_eq!(limiter.cancel(&key, "bare").await, Ok(true));
    assert_eq!(used_on(&nodes[1], &key).await, 0);
}
