//! `concurrent` limits.

use std::future::pending;

use futures_util::FutureExt;
use http::StatusCode;
use tokio::sync::oneshot;
use tokio::task::yield_now;

use crate::support::{CLIENT_KEY, Fixture, header_map, node, response_costing};

#[tokio::test]
async fn a_request_holds_one_place_until_its_response_ends_or_is_dropped() {
    let (_node, url) = node();
    let rules = "rules = [{ name = 'chat', limits = ['2 concurrent'], cost = 1000 }]";
    let fixture = Fixture::over(&url, rules);
    let (_, first) = fixture.respond(&[]).await;
    let (_, second) = fixture.respond(&[]).await;
    assert_eq!(fixture.refusal("/").await["retry-after"], "1");

    first.unwrap().finish().await;
    let (_, _third) = fixture.respond(&[]).await;
    assert!(fixture.admit("/").await.is_err());
    drop(second);
    assert!(fixture.admit("/").await.is_ok());
}

#[tokio::test]
async fn a_denial_waits_for_a_rate_that_is_spent_too_and_not_for_the_lease() {
    let rules = "rules = [{ name = 'chat', limits = ['1/5m concurrent', '1/10s log'] }]";
    let fixture = Fixture::in_process(rules);
    let (_, _watch) = fixture.respond(&[]).await;
    assert_eq!(fixture.refusal("/").await["retry-after"], "10");
    let report = fixture.limiter.inspect(CLIENT_KEY).await.unwrap();
    let resets = report.counters.iter().map(|counter| counter.reset_after);
    assert_eq!(resets.max().unwrap().as_secs(), 30);
}

#[tokio::test]
async fn a_caller_that_leaves_before_the_head_frees_its_place() {
    let fixture = Fixture::in_process("rules = [{ name = 'chat', limits = ['1 concurrent'] }]");
    for _ in 0..2 {
        let verdict = fixture.admit("/").await.unwrap();
        let hung = verdict.forward(|| pending().map(response_costing));
        assert!(hung.now_or_never().is_none());
    }
}

#[tokio::test]
async fn a_caller_that_leaves_frees_its_place_at_once_and_still_pays_its_true_cost() {
    let limits = "limits = ['1 concurrent', '1000/h log'], cost = 10";
    let rules = format!("rules = [{{ name = 'chat', {limits}, cost_header = 'x-cost' }}]");
    for true_cost in [3, 50] {
        let fixture = Fixture::in_process(&rules);
        let (answer, cost) = oneshot::channel();
        let verdict = fixture.admit("/").await.unwrap();
        let call = verdict.forward(|| cost.map(|cost| response_costing(cost.unwrap())));
        assert!(call.now_or_never().is_none());
        yield_now().await;
        drop(fixture.admit("/").await.unwrap());

        answer.send(true_cost).unwrap();
        assert_eq!(fixture.used(CLIENT_KEY).await, true_cost);
    }
}

#[tokio::test]
async fn a_response_with_no_body_frees_its_place_before_it_goes() {
    let fixture = Fixture::in_process("rules = [{ name = 'chat', limits = ['1 concurrent'] }]");
    for (status, headers) in [(204, &[][..]), (200, &["content-length: 0"])] {
        let verdict = fixture.admit("/").await.unwrap();
        let status = StatusCode::from_u16(status).unwrap();
        let watch = verdict.respond(status, &mut header_map(headers)).await;
        assert!(watch.is_none());
    }
}

#[tokio::test]
async fn the_local_policy_holds_its_share_of_the_places() {
    let rules = "on_failure = 'local'\ninstances = 2
        rules = [{ name = 'chat', limits = ['2 concurrent'] }]";
    let fixture = Fixture::over("redis://127.0.0.1:0", rules);
    let (_, watch) = fixture.respond(&[]).await;
    assert_eq!(fixture.refusal("/").await["retry-after"], "1");
    drop(watch);
    assert!(fixture.admit("/").await.is_ok());
}
