//! Groups the rules that match a request into steps, and puts the steps in order.

use std::cmp::Reverse;
use std::sync::Arc;

use tollgate_core::{Limit, MAX_LIMITS, Operation};

use crate::key::StoreKey;
use crate::plan::{Part, Step};
use crate::rule::Rule;
use crate::source::Source;

/// Adds a rule's limits to a step on the same key if one has room, or else to a new step.
pub(crate) fn add_part(
    steps: &mut Vec<Step>,
    key: StoreKey,
    rule: &Arc<Rule>,
    limits: &[Limit],
    cost: u64,
) {
    if let Some(part) = find_part(steps, &key, rule) {
        // Another reading of the request has the same counters. They are charged only once.
        part.cost = part.cost.max(cost);
        return;
    }
    let part = Part {
        rule: Arc::clone(rule),
        limits: limits.to_vec(),
        cost,
    };
    for step in steps.iter_mut() {
        if step.key == key && can_join(step, &part) {
            step.parts.push(part);
            return;
        }
    }
    steps.push(Step {
        key,
        operation: Operation::Hit,
        parts: vec![part],
    });
}

fn can_join(step: &Step, part: &Part) -> bool {
    let rule = &part.rule;
    if step.sync() != rule.sync {
        return false;
    }
    // A synced decision reports one limit, so a rule that reports itself needs its own.
    if rule.sync.is_some()
        && (rule.own_headers.is_some() || step.first_rule().own_headers.is_some())
    {
        return false;
    }
    step.limits().count() + part.limits.len() <= MAX_LIMITS
}

fn find_part<'a>(steps: &'a mut [Step], key: &StoreKey, rule: &Arc<Rule>) -> Option<&'a mut Part> {
    steps
        .iter_mut()
        .filter(|step| step.key == *key)
        .flat_map(|step| &mut step.parts)
        .find(|part| Arc::ptr_eq(&part.rule, rule))
}

/// The sort key of a step. Earlier fields matter more, and `false` sorts first.
///
/// A step is refunded if a later one denies, so the steps that a refund harms run late.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StepOrder {
    /// Shadow rules run last.
    is_shadow: bool,
    /// Bans run first, so that a banned client touches no other counter.
    has_no_ban: bool,
    /// A refund disturbs the spacing of a queue.
    has_leaky_limit: bool,
    /// Until its refund, a hit takes from every client that shares the key.
    is_shared_by_clients: bool,
    /// Fewer requests share a key that has more sources.
    source_count: Reverse<usize>,
}

impl StepOrder {
    pub(crate) fn of(step: &Step) -> StepOrder {
        let rule = step.first_rule();
        let is_per_client = |source: &Source| matches!(source, Source::Client | Source::Ip);
        StepOrder {
            is_shadow: rule.shadow,
            has_no_ban: rule.ban.is_none(),
            has_leaky_limit: step.has_queue(),
            is_shared_by_clients: !rule.by.iter().any(is_per_client),
            source_count: Reverse(rule.by.len()),
        }
    }
}
