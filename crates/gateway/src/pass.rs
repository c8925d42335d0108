//! What a request has been charged, until it is known what it really cost.

use std::cmp::{Ordering, Reverse};

use http::{HeaderMap, StatusCode};
use tollgate_client::{Decision, Limiter, Request};
use tollgate_core::{MAX_AMOUNT, Operation};
use tollgate_rules::{Part, Step};

use crate::calls::Calls;
use crate::telemetry;
use crate::verdict::Standing;

/// A step that a request has passed and paid for.
pub(crate) struct Charge {
    pub(crate) step: Step,
    pub(crate) decision: Decision,
    /// Set if it was counted in this process, by the `local` policy for so many instances.
    pub(crate) local_instances: Option<u32>,
}

pub(crate) fn request_for(step: &Step) -> Request {
    let mut limits = step
        .limits()
        .map(|(limit, part)| limit.clone().with_units(part.cost).expect("checked"));
    let mut request = Request::new(limits.next().expect("checked"));
    for limit in limits {
        request = request.and(limit).expect("checked");
    }
    if let Some(wait) = step.max_wait() {
        request = request.max_wait(wait).expect("checked");
    }
    if let Some([strikes, within, length]) = step.ban().map(|ban| ban.arguments()) {
        let ms = std::time::Duration::from_millis;
        request = request
            .ban_after(strikes, ms(within), ms(length))
            .expect("checked");
    }
    match step.parts[0].rule.sync {
        Some(interval) => request
            .synced(interval)
            .expect("checked when the rules were compiled"),
        None => request,
    }
}

impl Charge {
    /// Corrects the count where the charge was made. If the store is down, the charge stands.
    async fn correct(&self, limiter: &Limiter, operation: Operation, step: &Step) {
        let (key, request) = (step.key.as_str().as_bytes(), request_for(step));
        let outcome = match self.local_instances {
            Some(instances) => limiter.decide_locally(operation, key, &request, instances),
            None => limiter.try_decide(operation, key, &request).await,
        };
        let _ = outcome.inspect_err(telemetry::store_error);
    }
}

/// A request that may go ahead.
#[derive(Default)]
pub(crate) struct Pass {
    pub(crate) charges: Vec<Charge>,
    pub(crate) shadow_denials: Vec<Standing>,
    pub(crate) ietf_headers: bool,
}

impl Pass {
    pub(crate) fn enforced(&self) -> impl Iterator<Item = &Charge> {
        self.charges
            .iter()
            .filter(|charge| !charge.step.parts[0].rule.shadow)
    }

    /// The most constraining rule's standing.
    pub(crate) fn standing(&self) -> Option<Standing> {
        let tightest = self.enforced().min_by_key(|charge| {
            (
                charge.decision.remaining,
                Reverse(charge.decision.reset_after),
            )
        })?;
        Some(Standing::new(
            &tightest.step,
            tightest.decision,
            self.ietf_headers,
        ))
    }

    /// Gives everything back, because the request is not going ahead after all.
    pub(crate) async fn cancel(self, limiter: &Limiter) {
        for charge in &self.charges {
            charge
                .correct(limiter, Operation::Refund, &charge.step)
                .await;
        }
    }

    /// Applies `refund_on_status` and `cost_header`.
    pub(crate) async fn settle(self, limiter: &Limiter, status: StatusCode, headers: &HeaderMap) {
        for charge in &self.charges {
            for part in &charge.step.parts {
                let cost = true_cost(part, status, headers);
                let operation = match cost.cmp(&part.cost) {
                    Ordering::Less => Operation::Refund,
                    Ordering::Equal => continue,
                    Ordering::Greater => Operation::Charge,
                };
                // The other rules come along at cost 0, as a synced request is known by all its limits.
                let change = |other: &Part| {
                    if std::ptr::eq(other, part) {
                        cost.abs_diff(part.cost)
                    } else {
                        0
                    }
                };
                let parts = charge
                    .step
                    .parts
                    .iter()
                    .map(|other| Part {
                        cost: change(other),
                        ..other.clone()
                    })
                    .collect();
                charge
                    .correct(
                        limiter,
                        operation,
                        &Step {
                            key: charge.step.key.clone(),
                            operation,
                            parts,
                        },
                    )
                    .await;
            }
        }
    }
}

fn true_cost(part: &Part, status: StatusCode, headers: &HeaderMap) -> u64 {
    let stated = || {
        headers
            .get(part.rule.cost_header.as_ref()?)?
            .to_str()
            .ok()?
            .trim()
            .parse::<u64>()
            .ok()
    };
    if part.rule.refunds(status.as_u16()) {
        0
    } else {
        stated().unwrap_or(part.cost).min(MAX_AMOUNT)
    }
}
