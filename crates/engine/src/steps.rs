//! Takes a plan's steps, and finds out whether they refuse the request.

use std::time::Duration;

use futures_util::future::join_all;
use tollgate_client::{Decision, Request, Source};
use tollgate_rules::Step;

use crate::store::{StoreCaller, StoreSettings, request_for};
use crate::{LimitStatus, Order, Refusal, TakenStep};

struct PendingStep {
    step: Step,
    request: Request,
}

impl PendingStep {
    fn denied(self, denial: Decision) -> TakenStep {
        TakenStep::new(self.step, self.request, Ok(denial))
    }
}

pub(crate) async fn take_all(
    store: &StoreCaller,
    steps: Vec<Step>,
    order: Order,
    settings: StoreSettings,
) -> Vec<TakenStep> {
    let pending = steps.into_iter().map(|step| PendingStep {
        request: request_for(&step),
        step,
    });
    match order {
        Order::InTurn => take_in_turn(store, pending.collect(), settings).await,
        Order::Together => {
            join_all(pending.map(|next| store.take_step(next.step, next.request, settings))).await
        }
    }
}

/// Any step can refuse the request, but alternatives do so only if none of them has room.
pub(crate) fn refusal_of(taken: &[TakenStep], ietf_headers: bool) -> Option<Refusal> {
    let has_open_alternative = taken
        .iter()
        .any(|taken| taken.step.is_alternative() && !taken.refuses());
    let is_excused = |taken: &TakenStep| taken.step.is_alternative() && has_open_alternative;
    let refusing = taken
        .iter()
        .find(|taken| taken.refuses() && !is_excused(taken))?;
    Some(match refusing.answer {
        Ok(denial) => {
            let status = LimitStatus::new(&refusing.step, denial, ietf_headers);
            Refusal::Denied(Box::new(status))
        }
        Err(cause) => Refusal::Unavailable(cause),
    })
}

async fn take_in_turn(
    store: &StoreCaller,
    mut pending: Vec<PendingStep>,
    settings: StoreSettings,
) -> Vec<TakenStep> {
    if let Some(denied) = take_recent_denial(store, &mut pending) {
        return vec![denied];
    }
    let mut taken = Vec::with_capacity(pending.len());
    let mut pending = pending.into_iter();
    while let Some(next) = pending.next() {
        let next = store.take_step(next.step, next.request, settings).await;
        if next.refuses() && !next.step.is_alternative() {
            taken.push(longest_denial(store, next, pending).await);
            break;
        }
        taken.push(next);
    }
    taken
}

/// Spares the earlier steps a hit and a refund, when a later one is known to deny.
fn take_recent_denial(store: &StoreCaller, pending: &mut Vec<PendingStep>) -> Option<TakenStep> {
    // The limiter checks its recent denials on every hit, which is enough for a single step.
    if pending.len() < 2 {
        return None;
    }
    let mut denials = Vec::new();
    for (index, next) in pending.iter().enumerate() {
        if can_refuse_alone(&next.step)
            && let Some(denial) = store.recent_denial(&next.step, &next.request)
        {
            denials.push((index, denial));
        }
    }
    let (index, denial) = denials
        .into_iter()
        .max_by_key(|(_, denial)| wait_of(denial))?;
    Some(pending.swap_remove(index).denied(denial))
}

/// `Retry-After` must be long enough for the steps that were not reached, too.
async fn longest_denial(
    store: &StoreCaller,
    mut longest: TakenStep,
    not_reached: impl Iterator<Item = PendingStep>,
) -> TakenStep {
    for next in not_reached.filter(|next| can_refuse_alone(&next.step)) {
        let Some(denial) = longest.denial() else {
            break;
        };
        let mut decision = store.recent_denial(&next.step, &next.request);
        match denial.source {
            Source::Store if decision.is_none() => {
                decision = store.peek(&next.step, &next.request).await;
            }
            // After a recent denial no node is asked, so that a flood does not reach one.
            Source::Store | Source::RecentDenial => {}
            // The store is down, or the rule is `sync` and keeps off the network.
            _ => break,
        }
        if let Some(decision) = decision
            && !decision.allowed
            && wait_of(&decision) > wait_of(&denial)
        {
            longest = next.denied(decision);
        }
    }
    longest
}

fn can_refuse_alone(step: &Step) -> bool {
    !step.is_shadow() && !step.is_alternative()
}

/// A denial that waiting cannot help has the longest wait.
fn wait_of(denial: &Decision) -> Duration {
    denial.retry_after.unwrap_or(Duration::MAX)
}
