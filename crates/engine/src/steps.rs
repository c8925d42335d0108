//! Takes a plan's steps, and finds out whether they refuse the request.
//!
//! Steps go to the store in batches, and a plan is usually one batch. A hit that is given back has
//! taken from its key for a moment, so a step waits for the earlier ones where that would do harm:
//!
//! - After a key that was lately denied, so that a flood does not starve a key that others share.
//! - If it has a ban, so that a request that is refused anyway earns no strike.
//! - If it has a queue, whose spacing would be disturbed.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::{join_all, poll_immediate};
use tollgate_client::{Decision, Source};
use tollgate_rules::Step;

use crate::pending::PendingStep;
use crate::recent::DeniedKeys;
use crate::store::StoreCaller;
use crate::taken::Reply;
use crate::{LimitStatus, Options, Order, Refusal, TakenStep};

pub(crate) async fn take_all(
    store: &StoreCaller,
    steps: Vec<Step>,
    instances: u32,
    options: Options,
) -> Vec<TakenStep> {
    let has_queue = steps.iter().any(has_enforced_queue);
    let may_be_held = has_queue && !options.keep_if_cancelled;
    let mut pending = steps.into_iter().map(|step| {
        let may_get_refund = options.expects_report && step.parts.iter().any(|part| part.cost > 1);
        PendingStep::new(step, may_be_held || may_get_refund, instances)
    });
    if pending.len() == 1
        && let Some(only) = pending.next()
    {
        return vec![store.take_step(only, options).await];
    }
    // Boxed, to keep the future of a plan with one step small.
    match options.order {
        Order::UntilRefused => {
            Box::pin(take_until_refused(store, pending.collect(), options)).await
        }
        Order::Together => join_all(pending.map(|next| store.take_step(next, options))).await,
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

async fn take_until_refused(
    store: &StoreCaller,
    mut pending: VecDeque<PendingStep>,
    options: Options,
) -> Vec<TakenStep> {
    if let Some(denied) = take_recent_denial(store, &mut pending) {
        store.denied_keys.insert(&denied.step.key);
        return vec![denied];
    }
    let mut taken = Vec::with_capacity(pending.len());
    let mut has_timed_out = false;
    while !pending.is_empty() && !taken.iter().any(refuses_alone) {
        if has_timed_out {
            // The request has had its one wait for a store that does not answer.
            let next = pending.pop_front().expect("it is not empty");
            taken.push(Box::pin(store.fall_back(next)).await);
        } else {
            let length = batch_length(&pending, &store.denied_keys);
            has_timed_out = take_batch(store, &mut pending, length, &mut taken, options).await;
        }
    }
    if taken.iter().any(refuses_alone) {
        Box::pin(keep_one_refusal(store, &mut taken, pending)).await;
    }
    taken
}

fn batch_length(pending: &VecDeque<PendingStep>, denied_keys: &DeniedKeys) -> usize {
    for index in 1..pending.len() {
        let step = &pending[index].step;
        let earlier = &pending[index - 1].step;
        if step.ban().is_some() || has_enforced_queue(step) || denied_keys.contains(&earlier.key) {
            return index;
        }
    }
    pending.len()
}

/// Takes the first `length` steps together. It says whether one of them waited for the store in vain.
async fn take_batch(
    store: &StoreCaller,
    pending: &mut VecDeque<PendingStep>,
    length: usize,
    taken: &mut Vec<TakenStep>,
    options: Options,
) -> bool {
    let is_refused = AtomicBool::new(false);
    let has_timed_out = AtomicBool::new(false);
    // The steps start in order. A store in the process refuses at once, and the rest are not sent.
    let take = async |next: PendingStep| {
        if is_refused.load(Relaxed) {
            return Err(next);
        }
        let mut call = pin!(store.take_step(next, options));
        if let Some(step) = poll_immediate(&mut call).await {
            is_refused.fetch_or(refuses_alone(&step), Relaxed);
            return Ok(step);
        }
        let step = call.await;
        has_timed_out.fetch_or(step.found_store_down, Relaxed);
        Ok(step)
    };
    for result in join_all(pending.drain(..length).map(&take)).await {
        match result {
            Ok(step) => taken.push(step),
            Err(not_sent) => pending.push_back(not_sent),
        }
    }
    has_timed_out.into_inner()
}

/// Spares the other steps a hit and a refund, when one is known to deny.
fn take_recent_denial(
    store: &StoreCaller,
    pending: &mut VecDeque<PendingStep>,
) -> Option<TakenStep> {
    let mut denials = Vec::new();
    for (index, next) in pending.iter().enumerate() {
        if can_refuse_alone(&next.step)
            && let Some(denial) = store.recent_denial(next)
        {
            denials.push((index, denial));
        }
    }
    let (index, denial) = denials
        .into_iter()
        .max_by_key(|(_, denial)| wait_of(denial))?;
    Some(pending.remove(index)?.answered(denial.into()))
}

/// Leaves the steps that allowed the request, and one that refuses it. `Retry-After` must be long
/// enough for every step, even one that was not sent.
async fn keep_one_refusal(
    store: &StoreCaller,
    taken: &mut Vec<TakenStep>,
    not_sent: VecDeque<PendingStep>,
) {
    let mut refusals: Vec<_> = taken.extract_if(.., |step| refuses_alone(step)).collect();
    // A shadow rule reports only the requests that it alone would have denied.
    taken.retain(|step| !step.step.is_shadow() || step.denial().is_none());
    let mut longest = refusals.remove(0);
    store.denied_keys.insert(&longest.step.key);
    if let Some(first_denial) = longest.denial() {
        let not_sent = not_sent
            .into_iter()
            .filter(|next| can_refuse_alone(&next.step));
        let peeks = not_sent.map(|next| peek_unsent(store, next, first_denial.source));
        refusals.extend(join_all(peeks).await.into_iter().flatten());
    }
    for other in refusals {
        let Some(denial) = other.denial() else {
            continue;
        };
        store.denied_keys.insert(&other.step.key);
        if longest
            .denial()
            .is_some_and(|so_far| wait_of(&denial) > wait_of(&so_far))
        {
            longest = other;
        }
    }
    taken.push(longest);
}

/// How a step that was not sent would have fared, if that is cheap to know. `denied_by` is the source
/// of the request's denial.
async fn peek_unsent(
    store: &StoreCaller,
    next: PendingStep,
    denied_by: Source,
) -> Option<TakenStep> {
    let recent = store.recent_denial(&next).map(Reply::from);
    let reply = match denied_by {
        Source::Store if recent.is_none() => store.peek(&next).await,
        // After a recent denial no node is asked, so that a flood does not reach one.
        Source::Store | Source::RecentDenial => recent,
        // The store is down, or the rule is `sync` and keeps off the network.
        _ => None,
    };
    Some(next.answered(reply?))
}

fn has_enforced_queue(step: &Step) -> bool {
    step.has_queue() && !step.is_shadow()
}

fn refuses_alone(taken: &TakenStep) -> bool {
    taken.refuses() && can_refuse_alone(&taken.step)
}

fn can_refuse_alone(step: &Step) -> bool {
    !step.is_shadow() && !step.is_alternative()
}

/// A denial that waiting cannot help has the longest wait.
fn wait_of(denial: &Decision) -> Duration {
    denial.retry_after.unwrap_or(Duration::MAX)
}
