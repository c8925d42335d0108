//! How guards are renewed and dropped.

use std::time::{Duration, UNIX_EPOCH};

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::runtime::{self, Handle};
use tollgate_client::{InvalidLimit, Limiter, ManualStore, Source};

use crate::support::{PATIENCE, node, patient, request, reservations_on, set_clock, url, wait_for};

#[tokio::test]
async fn a_guard_outlives_its_lease_on_a_node_and_a_bare_hit_does_not() {
    let node = node(|_| ());
    let limiter = patient().connect([url(node.address())]).unwrap();
    let one = request("1/300ms concurrent");
    let guard = limiter.reserve("guarded", &one).await.unwrap();
    limiter
        .hit("bare", one.clone().id("a").unwrap())
        .await
        .unwrap();
    for step in 1..=5 {
        set_clock(&node, step * 200).await;
        wait_for("a renewal", async || {
            let peek = limiter.peek("guarded", &one).await.unwrap();
            peek.reset_after == Duration::from_millis(300)
        })
        .await;
    }
    assert!(limiter.peek("bare", &one).await.unwrap().allowed);
    assert_eq!(guard.settle().await, Ok(true));
}

#[tokio::test]
async fn a_guard_that_takes_over_a_reservation_renews_it_at_once() {
    let node = node(|_| ());
    let limiter = patient().connect([url(node.address())]).unwrap();
    let job = request("1/h concurrent").id("job").unwrap();
    limiter.hit("k", &job).await.unwrap();
    set_clock(&node, 3_599_000).await;
    let _guard = limiter.reserve("k", &job).await.unwrap();
    wait_for("a renewal", async || {
        limiter.peek("k", &job).await.unwrap().reset_after.as_secs() == 3600
    })
    .await;
}

#[test]
fn a_guard_in_the_process_is_renewed_with_no_runtime() {
    let limiter = Limiter::in_process();
    let one = request("1/6s concurrent");
    let peek = || limiter.peek("k", &one).now_or_never().unwrap().unwrap();
    let guard = limiter.reserve("k", &one).now_or_never().unwrap().unwrap();
    let mut shortest = peek().reset_after;
    loop {
        let now = peek();
        assert!(!now.allowed, "the lease has lapsed");
        if now.reset_after > shortest {
            break;
        }
        shortest = now.reset_after;
        std::thread::sleep(Duration::from_millis(5));
    }
    drop(guard);
    assert!(peek().allowed);
}

#[tokio::test]
async fn a_guard_stays_held_however_far_a_manual_clock_moves() {
    let store = ManualStore::new(16 << 20);
    let limiter = store.limiter();
    let two = request("2 concurrent");
    let guard = limiter.reserve("k", &two).await.unwrap();
    limiter
        .hit("k", two.clone().id("bare").unwrap())
        .await
        .unwrap();
    for seconds in [31, 35, 45, 1_800_000_000] {
        assert!(store.set_time(UNIX_EPOCH + Duration::from_secs(seconds)));
        assert_eq!(store.sweep(), 1);
        let peek = limiter.peek("k", &two).await.unwrap();
        assert!(peek.remaining == 1 && peek.reset_after.as_secs() <= 30);
    }
    drop(guard);
    assert_eq!(limiter.peek("k", &two).await.unwrap().remaining, 2);
}

#[tokio::test]
async fn a_guard_settles_from_any_thread_after_its_limiter_has_gone() {
    let node = node(|_| ());
    let limiter = patient().connect([url(node.address())]).unwrap();
    let tasks = Handle::current().metrics();
    let guard = limiter
        .reserve("k", request("1/h concurrent"))
        .await
        .unwrap();
    drop(limiter);
    std::thread::spawn(move || drop(guard)).join().unwrap();
    wait_for("every task to end", async || tasks.num_alive_tasks() == 0).await;
    assert_eq!(reservations_on(&node, "k").await, 0);
}

#[test]
fn a_guard_may_outlive_its_runtime() {
    let node = node(|_| ());
    let runtime = runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    let guard = runtime.block_on(async {
        let limiter = patient().connect([url(node.address())]).unwrap();
        limiter.reserve("k", request("1 concurrent")).await.unwrap()
    });
    assert_eq!(guard.decision().source, Source::Store);
    drop(runtime);
    drop(guard);
}

#[tokio::test]
async fn giving_up_during_a_hold_gives_the_turn_back() {
    let limiter = Limiter::in_process();
    let queue = request("1/h leaky burst 5");
    let patience = Duration::from_secs(86_400);
    limiter.hit("k", &queue).await.unwrap();
    let held = limiter.until_reserved("k", &queue, patience).now_or_never();
    assert!(held.is_none());
    assert_eq!(limiter.peek("k", &queue).await.unwrap().remaining, 4);
}

#[tokio::test]
async fn a_full_concurrent_limit_is_always_asked_and_another_denial_is_remembered() {
    let node = node(|_| ());
    let [limiter, other] = [(); 2].map(|()| patient().connect([url(node.address())]).unwrap());
    // The log's wait is the longer, so it is the one that is reported.
    let both = request("1/h concurrent")
        .and("1/d log".parse().unwrap())
        .unwrap();
    let guard = other.reserve("k", &both).await.unwrap();
    for asked in [&both, &request("1/h concurrent")] {
        assert!(!limiter.peek("k", asked).await.unwrap().allowed);
        assert!(
            !limiter
                .reserve("k", asked)
                .await
                .unwrap()
                .decision()
                .allowed
        );
        assert_eq!(limiter.recent_denial("k", asked), None);
    }

    guard.settle().await.unwrap();
    wait_for("the log's denial to be repeated", async || {
        let denied = limiter.reserve("k", &both).await.unwrap();
        assert!(denied.limits()[0].allowed && !denied.limits()[1].allowed);
        denied.decision().source == Source::RecentDenial
    })
    .await;
}

#[tokio::test]
async fn a_denial_does_not_answer_a_resend_of_somebody_elses_hit() {
    let node = node(|_| ());
    let [limiter, other] = [(); 2].map(|()| patient().connect([url(node.address())]).unwrap());
    let job = request("1/h log").id("job").unwrap();
    other.hit("k", request("1/h log")).await.unwrap();
    assert!(!limiter.hit("k", &job).await.unwrap().allowed);
    other.reset("k").await.unwrap();
    assert!(other.hit("k", &job).await.unwrap().allowed);
    assert!(limiter.hit("k", &job).await.unwrap().allowed);
}

#[tokio::test]
async fn a_hundred_thousand_guards_are_renewed_and_dropped_without_a_task_each() {
    let node = node(|config| config.max_memory = 1 << 30);
    let limiter = patient().connect([url(node.address())]).unwrap();
    let many = request("200000/h concurrent");
    let tasks = Handle::current().metrics();
    let mut guards = Vec::new();
    for _ in 0..100 {
        guards.extend(join_all((0..1000).map(|_| limiter.reserve("k", &many))).await);
    }
    assert_eq!(
        limiter.reserve("k", &many).await.err(),
        Some(InvalidLimit::TooManyReservations.into())
    );

    set_clock(&node, 3_000_000).await;
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(1200)).await;
    tokio::time::resume();
    // With no place to spare, the wait is that for the first lease to lapse.
    let one_too_many = request("100000/h concurrent");
    wait_for("every renewal", async || {
        let wait = limiter.peek("k", &one_too_many).await.unwrap().retry_after;
        wait == Some(Duration::from_secs(3600))
    })
    .await;

    drop(guards);
    assert!(tasks.num_alive_tasks() < 10);
    // The burst of settlements leaves room for a decision.
    let hit = limiter.hit("other", request("1/h")).await.unwrap();
    assert_eq!(hit.source, Source::Store);
    limiter.flush().await;
    assert_eq!(reservations_on(&node, "k").await, 0);
}

#[tokio::test]
async fn every_call_can_be_spawned() {
    let limiter = Limiter::in_process();
    let task = tokio::spawn(async move {
        let limit = request("5/h log");
        let guard = limiter.until_reserved("k", &limit, PATIENCE).await?;
        guard.renew().await?;
        guard.settle_with(&limit).await?;
        limiter.settle_with("k", "a", &limit).await?;
        limiter.increment("n", 1, None).await?;
        limiter.count("n").await?;
        limiter.flush().await;
        limiter.hit_all("k", &limit).await
    });
    assert_eq!(task.await.unwrap().unwrap().decision.remaining, 3);
}

#[tokio::test]
#[ignore = "scripts/interop runs it, and replaces the cluster's node at STORE meanwhile"]
async fn guards_follow_their_slots() {
    let limiter = patient()
        .connect([std::env::var("STORE").unwrap()])
        .unwrap();
    let both = request("1/h concurrent")
        .and("9/h log".parse().unwrap())
        .unwrap();
    let keys: Vec<_> = (0..200).map(|n| format!("guarded:{n}")).collect();
    let guards = join_all(keys.iter().map(|key| limiter.reserve(key, &both))).await;
    limiter.increment("reserved", 1, None).await.unwrap();
    wait_for("the node to be replaced", async || {
        limiter
            .count("replaced")
            .await
            .is_ok_and(|count| count.value == 1)
    })
    .await;

    let true_cost = request("9/h log").cost(4).unwrap();
    for (key, guard) in keys.iter().zip(guards) {
        let guard = guard.unwrap();
        wait_for("the key's new owner", async || guard.renew().await.is_ok()).await;
        assert_eq!(guard.settle_with(&true_cost).await, Ok(true));
        let limits = limiter.peek_all(key, &both).await.unwrap().limits;
        assert_eq!((limits[0].remaining, limits[1].remaining), (1, 5));
    }
}
