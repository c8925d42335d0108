//! Callers that hang up.

use std::cell::Cell;
use std::future::{pending, poll_fn};
use std::pin::pin;
use std::task::Poll;

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::task::yield_now;

use crate::support::{CLIENT_KEY, Fixture, MAX_ABANDONED, SHARED_KEY, node, response_costing};

const COSTLY: &str =
    "rules = [{ name = 'llm', limits = ['1000/h log'], cost = 10, cost_header = 'x-cost' }]";

/// Polls a future so many times, and drops it when it is next woken. It says whether the future ended.
async fn cancel_after(polls: usize, future: impl Future) -> bool {
    let mut future = pin!(future);
    let mut polls_left = polls;
    poll_fn(|cx| {
        if polls_left == 0 {
            return Poll::Ready(false);
        }
        polls_left -= 1;
        future.as_mut().poll(cx).map(|_| true)
    })
    .await
}

#[tokio::test]
async fn wherever_a_request_is_cancelled_it_costs_nothing_or_its_true_cost() {
    let rules = "rules = [
        { name = 'llm', limits = ['1000/h log'], cost = 10, cost_header = 'x-cost' },
        { name = 'all', by = [], limits = ['1000/h log'] },
    ]";
    let mut given_back = 0;
    let mut settled = 0;
    for polls in 1.. {
        let (_node, url) = node();
        let fixture = Fixture::over(&url, rules);
        let has_reached_backend = Cell::new(false);
        let backend = || {
            has_reached_backend.set(true);
            yield_now().map(|()| response_costing(50))
        };
        let request = async { fixture.admit("/").await.unwrap().forward(backend).await };
        let has_ended = cancel_after(polls, request).await;

        let used = [
            fixture.used(CLIENT_KEY).await,
            fixture.used(SHARED_KEY).await,
        ];
        if has_reached_backend.get() {
            assert_eq!(used, [50, 1], "after {polls} polls");
            settled += 1;
        } else {
            assert_eq!(used, [0, 0], "after {polls} polls");
            given_back += 1;
        }
        if has_ended {
            break;
        }
    }
    // In the hits; and in the backend, in the correction, and not at all.
    assert!(given_back >= 1 && settled >= 3, "{given_back}, {settled}");
}

#[tokio::test]
async fn wherever_a_denied_request_is_cancelled_it_costs_the_other_rules_nothing() {
    let rules = "rules = [
        { name = 'own', limits = ['1000/h log'] },
        { name = 'all', by = [], limits = ['0/h log'] },
    ]";
    for polls in 1.. {
        let (_node, url) = node();
        let fixture = Fixture::over(&url, rules);
        let has_ended = cancel_after(polls, fixture.admit("/")).await;
        assert_eq!(fixture.used(CLIENT_KEY).await, 0, "after {polls} polls");
        if has_ended {
            assert!(polls > 2, "it waits for the hits, and then for a refund");
            break;
        }
    }
}

#[tokio::test]
async fn only_a_verdict_that_is_dropped_unused_is_given_back() {
    let fixture = Fixture::in_process("rules = [{ name = 'api', limits = ['9/h log'] }]");
    drop(fixture.admit("/").await.unwrap());
    assert_eq!(fixture.used(CLIENT_KEY).await, 0);

    fixture.admit("/").await.unwrap().commit();
    assert_eq!(fixture.used(CLIENT_KEY).await, 1);

    let verdict = fixture.admit("/").await.unwrap();
    let hung = verdict.forward(|| pending().map(response_costing));
    assert!(hung.now_or_never().is_none());
    assert_eq!(fixture.used(CLIENT_KEY).await, 2);
}

#[tokio::test]
async fn past_the_bound_on_abandoned_requests_the_first_charge_stands() {
    let fixture = Fixture::in_process(COSTLY);
    let may_answer = watch::Sender::new(false);
    for _ in 0..=MAX_ABANDONED {
        let mut may_answer = may_answer.subscribe();
        let backend = async move {
            may_answer.changed().await.unwrap();
            response_costing(50)
        };
        let verdict = fixture.admit("/").await.unwrap();
        assert!(verdict.forward(|| backend).now_or_never().is_none());
    }
    may_answer.send_replace(true);
    let expected = 50 * MAX_ABANDONED as u64 + 10;
    assert_eq!(fixture.used(CLIENT_KEY).await, expected);
}

#[tokio::test(start_paused = true)]
async fn a_backend_that_never_answers_is_given_up_after_ten_minutes() {
    let fixture = Fixture::in_process(COSTLY);
    let (mut backend_is_dropped, in_backend) = tokio::sync::oneshot::channel::<()>();
    let backend = async move {
        let _in_backend = in_backend;
        response_costing(pending().await)
    };
    let started = tokio::time::Instant::now();
    let verdict = fixture.admit("/").await.unwrap();
    assert!(verdict.forward(|| backend).now_or_never().is_none());

    backend_is_dropped.closed().await;
    assert_eq!(started.elapsed().as_secs(), 600);
    assert_eq!(fixture.used(CLIENT_KEY).await, 10);
}
