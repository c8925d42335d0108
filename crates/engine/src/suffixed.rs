//! Reports the rules that have a `header_suffix` on another rule's denial.
//!
//! Their steps may not have been sent, or may have been given back, so the store is asked anew.

use std::sync::Arc;

use futures_util::future::join_all;
use tollgate_client::Source;
use tollgate_rules::{Plan, Rule, Step};

use crate::LimitStatus;
use crate::pending::PendingStep;
use crate::store::StoreCaller;

/// The plan's steps with a rule that reports itself. Most plans have none.
pub(crate) fn steps_of(plan: &Plan) -> Vec<PendingStep> {
    let steps = plan.steps.iter();
    steps
        .filter(|step| suffixed_rules(step).next().is_some() && !step.is_shadow())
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
    // The rule that denies reports itself already.
    let is_other = |rule: &Arc<Rule>| !Arc::ptr_eq(rule, &denial.rule);
    steps.retain(|pending| suffixed_rules(&pending.step).any(is_other));
    let replies = join_all(steps.iter().map(|pending| store.peek(pending))).await;
    for (pending, reply) in steps.into_iter().zip(replies) {
        let Some(taken) = reply.map(|reply| pending.answered(reply)) else {
            continue;
        };
        for decision in taken.suffixed_decisions() {
            denial.add_suffixed(&taken.step, decision);
        }
    }
}

fn suffixed_rules(step: &Step) -> impl Iterator<Item = &Arc<Rule>> {
    let rules = step.parts.iter().map(|part| &part.rule);
    rules.filter(|rule| rule.own_headers.is_some())
}
