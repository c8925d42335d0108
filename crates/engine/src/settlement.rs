//! What a response says that its request really cost.

use std::cmp::Ordering;

use http::{HeaderMap, StatusCode};
use tollgate_core::{MAX_AMOUNT, Operation};
use tollgate_rules::{Part, Step};

use crate::store::{Correction, request_for};

/// The corrections that `refund_on_status` and `cost_header` ask of a step that was charged.
pub(crate) fn corrections(step: &Step, status: StatusCode, headers: &HeaderMap) -> Vec<Correction> {
    let mut corrections = Vec::new();
    for (index, part) in step.parts.iter().enumerate() {
        let cost = true_cost(part, status, headers);
        let operation = match cost.cmp(&part.cost) {
            Ordering::Less => Operation::Refund,
            Ordering::Equal => continue,
            Ordering::Greater => Operation::Charge,
        };
        // The client finds a synced counter by all its limits, so the other rules stay, at cost 0.
        let mut difference = step.clone();
        for other in &mut difference.parts {
            other.cost = 0;
        }
        difference.parts[index].cost = cost.abs_diff(part.cost);
        corrections.push(Correction {
            operation,
            request: request_for(&difference),
        });
    }
    corrections
}

fn true_cost(part: &Part, status: StatusCode, headers: &HeaderMap) -> u64 {
    if part.rule.refunds(status.as_u16()) {
        return 0;
    }
    stated_cost(part, headers).unwrap_or(part.cost)
}

fn stated_cost(part: &Part, headers: &HeaderMap) -> Option<u64> {
    let value = headers.get(part.rule.cost_header.as_ref()?)?;
    let cost: u64 = value.to_str().ok()?.trim().parse().ok()?;
    Some(cost.min(MAX_AMOUNT))
}
