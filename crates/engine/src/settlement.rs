//! Ends a step that was charged: gives it back, or corrects it to its true cost.
//!
//! A reservation does either exactly. A step that has none is corrected by a charge or a refund.
//! Everything here starts at the call, and goes on if its future is dropped.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all, ready};
use tollgate_client::{Algorithm, Decision, Error, LimitStatus};
use tollgate_core::Operation;

use crate::store::StoreCaller;
use crate::store_requests::{correction_for, is_concurrent, true_costs_for};
use crate::{Options, TakenStep, telemetry};

/// Gives back all that a step took, and says whether that is done.
pub(crate) fn give_back<'a>(
    store: &'a StoreCaller,
    taken: &mut TakenStep,
    options: Options,
) -> BoxFuture<'a, bool> {
    if let Some(reservation) = taken.reservation.take() {
        return reservation.cancel().map(is_ended).boxed();
    }
    let refund = store.correct(taken, Operation::Refund, taken.request.clone(), options);
    refund.map(|reply| reply.is_some()).boxed()
}

/// Frees a step's places, and gives each of its parts its true cost. After a charge or a refund, the
/// future gives the store's reply.
pub(crate) fn settle<'a>(
    store: &'a StoreCaller,
    taken: &mut TakenStep,
    costs: &[u64],
    options: Options,
) -> BoxFuture<'a, Option<Decision>> {
    let Some(reservation) = taken.reservation.take() else {
        return correct(store, taken, costs, options);
    };
    let ending = match true_costs_for(&taken.step, costs) {
        Some(true_costs) => reservation.settle_with(true_costs).boxed(),
        None if taken.step.holds_places() => reservation.settle().boxed(),
        None => {
            // No count changes, so nobody needs to wait.
            drop(reservation);
            return ready(None).boxed();
        }
    };
    async move {
        if let Err(error) = ending.await {
            telemetry::store_failed(&error);
        }
        None
    }
    .boxed()
}

/// Settles a step, and updates its decision to how its limits then stand.
pub(crate) async fn settle_and_report(
    store: &StoreCaller,
    taken: &mut TakenStep,
    costs: &[u64],
    options: Options,
) {
    let is_changed = true_costs_for(&taken.step, costs).is_some();
    let is_reserved = taken.reservation.is_some();
    let settled = settle(store, taken, costs, options);
    if !is_changed {
        settled.await;
        return;
    }
    report_expected(taken, costs);
    if is_reserved {
        // The settlement is queued already, so this follows it in the same round trip.
        let limiter = store.limiter_of(taken);
        let peek = limiter.peek_all(taken.step.key.as_str(), &taken.request);
        if let (_, Ok(full)) = tokio::join!(settled, peek) {
            taken.limits = full.limits;
            // They say how another hit would fare, but this one has been allowed.
            for status in &mut taken.limits {
                status.allowed = true;
            }
            taken.decided_at = Instant::now();
            taken.report_tightest_limit();
        }
    } else if let Some(mut reply) = settled.await
        && !taken.step.holds_places()
        && !reply.banned
    {
        // The reply says how another hit would fare, but this one has been allowed.
        reply.allowed = true;
        reply.retry_after = None;
        taken.answer = Ok(reply);
        taken.decided_at = Instant::now();
    }
}

/// Updates a step's decision to what these costs will leave, with no call to the store.
pub(crate) fn report_expected(taken: &mut TakenStep, costs: &[u64]) {
    let mut statuses = taken.limits.iter_mut();
    for (part, &cost) in taken.step.parts.iter().zip(costs) {
        for (limit, status) in part.limits.iter().zip(&mut statuses) {
            if !is_concurrent(limit) {
                let remaining = (status.remaining + part.cost).saturating_sub(cost);
                status.remaining = remaining.min(status.limit);
            }
        }
    }
    taken.report_tightest_limit();
}

fn correct<'a>(
    store: &'a StoreCaller,
    taken: &TakenStep,
    costs: &[u64],
    options: Options,
) -> BoxFuture<'a, Option<Decision>> {
    let mut charges = Vec::new();
    let mut refunds = Vec::new();
    for (part, &cost) in taken.step.parts.iter().zip(costs) {
        charges.push(cost.saturating_sub(part.cost));
        refunds.push(part.cost.saturating_sub(cost));
    }
    if may_have_left_its_window(taken) {
        refunds.fill(0);
    }
    let mut calls = Vec::new();
    for (operation, amounts) in [(Operation::Refund, refunds), (Operation::Charge, charges)] {
        if let Some(request) = correction_for(&taken.step, &amounts) {
            calls.push(store.correct(taken, operation, request, options));
        }
    }
    let last_reply = |mut replies: Vec<Option<Decision>>| replies.pop().flatten();
    join_all(calls).map(last_reply).boxed()
}

/// Whether a refund might now take from other requests. That is known only of a step whose
/// reservation has ended early, since only its limits' statuses were asked for.
fn may_have_left_its_window(taken: &TakenStep) -> bool {
    let age = taken.decided_at.elapsed();
    let mut statuses = taken.step.limits().zip(&taken.limits);
    statuses.any(|((limit, _), status): (_, &LimitStatus)| {
        let window = Duration::from_millis(limit.window().as_millis().unwrap_or(0));
        match limit.algorithm() {
            Algorithm::Concurrent => false,
            // Its usage lasts to the end of the next window.
            Algorithm::Sliding => age + window >= status.reset_after,
            _ => age >= status.reset_after,
        }
    })
}

fn is_ended(result: Result<bool, Error>) -> bool {
    match result {
        Ok(was_held) => was_held,
        Err(error) => {
            telemetry::store_failed(&error);
            false
        }
    }
}
