//! Plans with steps on several keys.

use std::net::TcpListener;
use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::join_all;
use tokio::time::{Instant, timeout};
use tollgate_client::Limiter;

use crate::support::{Fixture, SHARED_KEY, node};

const BAN: &str = "ban = { after = 1, within = '1h', for = '1h' }";

#[tokio::test]
async fn every_step_is_sent_before_any_is_answered() {
    let (_node, url) = node();
    let rules = "rules = [
        { name = 'own', limits = ['9/h log'] },
        { name = 'all', by = [], limits = ['9/h log'] },
    ]";
    let fixture = Fixture::over(&url, rules);
    let mut request = pin!(fixture.admit("/"));
    assert!((&mut request).now_or_never().is_none());
    let report = fixture.limiter.inspect(SHARED_KEY).await.unwrap();
    assert_eq!(report.counters[0].used, 1);
}

#[tokio::test(start_paused = true)]
async fn a_frozen_store_costs_a_request_one_timeout() {
    const TIMEOUT: Duration = Duration::from_millis(50);
    let frozen = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}", frozen.local_addr().unwrap());
    let rules = format!(
        "rules = [
            {{ name = 'first', limits = ['9/h log'], {BAN} }},
            {{ name = 'second', limits = ['9/h log'], {BAN} }},
            {{ name = 'own', limits = ['9/h log'] }},
            {{ name = 'queue', by = [], limits = ['9/s leaky'] }},
        ]"
    );
    let limiter = Limiter::builder().timeout(TIMEOUT).connect([url]).unwrap();
    let fixture = Fixture::new(&rules, limiter);
    let started = Instant::now();
    fixture.admit("/").await.unwrap().commit();
    assert!(started.elapsed() < 2 * TIMEOUT, "{:?}", started.elapsed());
}

#[tokio::test]
async fn a_flood_from_a_denied_client_does_not_touch_a_shared_key() {
    let (_node, url) = node();
    // No client remembers a denial by a `concurrent` limit, so each request reaches the node.
    let rules = "rules = [
        { name = 'own', limits = ['1 concurrent'] },
        { name = 'all', by = [], limits = ['9/h log'] },
    ]";
    let fixture = Fixture::over(&url, rules);
    let _first = fixture.admit("/").await.unwrap();
    assert!(fixture.admit("/").await.is_err());

    let mut flood = pin!(join_all((0..20).map(|_| fixture.admit("/"))));
    assert!((&mut flood).now_or_never().is_none());
    let report = fixture.limiter.inspect(SHARED_KEY).await.unwrap();
    assert_eq!(report.counters[0].used, 1);
    assert!(flood.await.iter().all(Result::is_err));
}

#[tokio::test]
async fn a_request_that_one_rule_denies_earns_no_strike_under_the_next() {
    let (_node, url) = node();
    let rules = format!(
        "rules = [
            {{ name = 'first', limits = ['0/h log'], {BAN} }},
            {{ name = 'second', limits = ['0/h log'], {BAN} }},
        ]"
    );
    let fixture = Fixture::over(&url, &rules);
    assert!(fixture.admit("/").await.is_err());
    let mut bans = Vec::new();
    for rule in ["first", "second"] {
        let key = format!("rl:rule={rule},ip=192.0.2.1");
        bans.push(
            fixture
                .limiter
                .inspect(key)
                .await
                .unwrap()
                .penalty
                .is_some(),
        );
    }
    assert_eq!(bans, [true, false]);
}

#[tokio::test(start_paused = true)]
async fn callers_that_hang_up_in_a_queue_cost_nothing_under_a_refund_rule() {
    let fixture = Fixture::in_process(
        "rules = [
            { name = 'queue', limits = ['1/s leaky burst 10'] },
            { name = 'quota', by = [], limits = ['10/h log'], refund_on_status = ['5xx'] },
        ]",
    );
    fixture.admit("/").await.unwrap().commit();
    let impatient = (0..6).map(|_| timeout(Duration::from_millis(100), fixture.admit("/")));
    assert!(join_all(impatient).await.iter().all(Result::is_err));

    let started = Instant::now();
    let (headers, _) = fixture.respond(&[]).await;
    assert_eq!(started.elapsed(), Duration::from_secs(1));
    assert_eq!(headers["x-ratelimit-remaining"], "8");
}
