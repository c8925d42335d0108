//! Requests that queues hold, on a paused clock.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::{Instant, timeout};
use tollgate_engine::{Refusal, Unavailable};

use crate::support::{CLIENT_KEY, Fixture, SHARED_KEY};

#[tokio::test(start_paused = true)]
async fn a_queue_releases_a_burst_evenly_and_denies_the_excess() {
    let fixture =
        Fixture::in_process("rules = [{ name = 'export', limits = ['2/s leaky burst 10'] }]");
    let started = Instant::now();
    let released_at_ms = async |_| {
        fixture.admit("/").await.ok()?.commit();
        Some(started.elapsed().as_millis())
    };
    let times = join_all((0..11).map(released_at_ms)).await;
    let every_500_ms: Vec<_> = (0..10).map(|place| Some(place * 500)).collect();
    assert_eq!(times[..10], every_500_ms);
    assert_eq!(times[10], None);
}

#[tokio::test(start_paused = true)]
async fn callers_that_hang_up_in_a_queue_leave_it_and_cost_nothing() {
    let fixture = Fixture::in_process(
        "rules = [
            { name = 'queue', limits = ['1/s leaky burst 10'] },
            { name = 'quota', by = [], limits = ['10/h log'] },
        ]",
    );
    fixture.admit("/").await.unwrap().commit();
    let impatient = (0..6).map(|_| timeout(Duration::from_millis(100), fixture.admit("/")));
    assert!(join_all(impatient).await.iter().all(Result::is_err));
    assert_eq!(fixture.used(SHARED_KEY).await, 1);

    let started = Instant::now();
    fixture.admit("/").await.unwrap().commit();
    assert_eq!(started.elapsed(), Duration::from_secs(1));
}

#[tokio::test(start_paused = true)]
async fn a_queue_stays_even_when_callers_leave_from_its_middle() {
    let fixture =
        Fixture::in_process("rules = [{ name = 'queue', limits = ['5/s leaky burst 12'] }]");
    let started = Instant::now();
    let join_queue = || {
        let mut request = Box::pin(async {
            fixture.admit("/").await.unwrap().commit();
            started.elapsed().as_millis()
        });
        assert!((&mut request).now_or_never().is_none());
        request
    };
    fixture.admit("/").await.unwrap().commit();
    let mut waiting: Vec<_> = (0..9).map(|_| join_queue()).collect();
    for _ in 0..5 {
        waiting.push(join_queue());
        drop(waiting.remove(2));
        assert_eq!(fixture.used(CLIENT_KEY).await, 10);
    }
    let mut times = join_all(waiting).await;
    times.sort_unstable();
    assert_eq!(times, [200, 400, 600, 800, 1000, 1200, 1400, 1600, 1800]);
}

#[tokio::test(start_paused = true)]
async fn a_check_that_times_out_stays_charged_since_its_proxy_may_fail_open() {
    let fixture =
        Fixture::in_process("rules = [{ name = 'queue', limits = ['1/s leaky burst 3'] }]");
    fixture.check("/").await.unwrap().commit();
    for _ in 0..2 {
        let check = timeout(Duration::from_millis(100), fixture.check("/"));
        assert!(check.await.is_err());
    }
    assert_eq!(fixture.used(CLIENT_KEY).await, 3);
    assert!(matches!(fixture.check("/").await, Err(Refusal::Denied(_))));
}

#[tokio::test(start_paused = true)]
async fn past_ten_thousand_held_requests_one_is_refused_and_costs_nothing() {
    let fixture =
        Fixture::in_process("rules = [{ name = 'queue', limits = ['1/s leaky burst 20000'] }]");
    fixture.admit("/").await.unwrap().commit();
    let mut held = Vec::new();
    for _ in 0..10_000 {
        let mut request = Box::pin(fixture.admit("/"));
        assert!((&mut request).now_or_never().is_none());
        held.push(request);
    }
    assert!(matches!(
        fixture.admit("/").await,
        Err(Refusal::Unavailable(Unavailable::TooManyHeld))
    ));
    assert_eq!(fixture.used(CLIENT_KEY).await, 10_001);
}
