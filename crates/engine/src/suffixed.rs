//! Reports the rules that have a `header_suffix` on another rule's denial.
//!
//! Their steps may not have been sent, or may have been given back, so the store is asked anew.

use std::sync::Arc;

use futures_util::future::join_all;
use tollgate_client::Source;
use tollgate_rules::Plan;

use crate::LimitStatus;
use crate::store::{PendingStep, StoreCaller};

/// The plan's steps that report themselves. Most plans have none.
pub(crate) fn steps_of(plan: &Plan) -> Vec<PendingStep> {
    let steps = plan.steps.iter();
    steps
        .filter(|step| step.parts[0].rule.own_headers.is_some() && !step.is_shadow())
        .map(|step| PendingStep::new(step.clone(), false, plan.instances))
        .collect()
}

pub(crate) async fn report(
    store: &StoreCaller,
    denial: &mut LimitStatus,
    mut steps: Vec<PendingStep>,
) {
    // The request has already waited once for a store that does not answer.
    if denial.decision.source == Source::FailedLocal {
        return;
    }
    steps.retain(|pending| !Arc::ptr_eq(&pending.step.parts[0].rule, &denial.rule));
    let replies = join_all(steps.iter().map(|pending| store.peek(pending))).await;
    for (pending, reply) in steps.into_iter().zip(replies) {
        let Some(taken) = reply.map(|reply| pending.answered(reply)) else {
            continue;
        };
        if let Some(decision) = taken.counter_decision() {
            denial.add_suffixed(&taken.step, decision);
        }
    }
}
