//! A step that is yet to be sent, and the call that sends it.

use tollgate_client::{Decision, Error, Limiter, Request, Source};
use tollgate_core::Operation;
use tollgate_rules::{Part, Step};

use crate::store_requests::request_for;
use crate::taken::Reply;
use crate::{TakenStep, Unavailable};

/// A step that is ready to be sent.
pub(crate) struct PendingStep {
    pub(crate) step: Step,
    pub(crate) request: Request,
    pub(crate) kind: CallKind,
    /// What the `local` policy divides its limits by.
    pub(crate) instances: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallKind {
    /// The step's operation, as every node knows it.
    Plain,
    /// A hit that gives every limit's status.
    HitAll,
    /// The same, and it leaves a reservation.
    Reserve,
}

impl PendingStep {
    /// `may_be_refunded` says that the step may be given back much later, as after a wait in a queue.
    pub(crate) fn new(step: Step, may_be_refunded: bool, instances: u32) -> PendingStep {
        // A synced rule keeps off the network, so it is corrected by charges and refunds.
        let ends_later = step.sync().is_none() && (may_be_refunded || step.watches_responses());
        let kind = if step.operation != Operation::Hit {
            CallKind::Plain
        } else if ends_later || step.holds_places() {
            CallKind::Reserve
        } else if has_suffix_among_rules(&step) {
            CallKind::HitAll
        } else {
            CallKind::Plain
        };
        PendingStep {
            request: request_for(&step),
            kind,
            instances,
            step,
        }
    }

    /// Whether its decision, which reports one limit, is not enough.
    pub(crate) fn needs_every_status(&self) -> bool {
        self.step.holds_places() || has_suffix_among_rules(&self.step)
    }

    pub(crate) fn answered(self, reply: Reply) -> TakenStep {
        TakenStep::answered(self.step, self.request, reply, std::time::Instant::now())
    }

    pub(crate) fn unavailable(self, cause: Unavailable) -> TakenStep {
        TakenStep::unavailable(self.step, self.request, cause)
    }
}

fn has_suffix_among_rules(step: &Step) -> bool {
    let has_suffix = |part: &Part| part.rule.own_headers.is_some();
    step.parts.len() > 1 && step.parts.iter().any(has_suffix)
}

pub(crate) async fn send(limiter: &Limiter, pending: &PendingStep) -> Result<Reply, Error> {
    let key = pending.step.key.as_str();
    let request = &pending.request;
    match pending.kind {
        CallKind::Plain => {
            let decision = call(limiter, pending.step.operation, key, request).await?;
            Ok(decision.into())
        }
        // These two are boxed, to keep the future of a plain hit small.
        CallKind::HitAll => Ok(Box::pin(limiter.hit_all(key, request)).await?.into()),
        CallKind::Reserve => Box::pin(reserve(limiter, key, request)).await,
    }
}

async fn reserve(limiter: &Limiter, key: &str, request: &Request) -> Result<Reply, Error> {
    let mut reservation = limiter.reserve(key, request).await?;
    reservation.set_cancel_on_drop(true);
    let decision = reservation.decision();
    let is_counted = decision.allowed && decision.source != Source::FailedOpen;
    Ok(Reply {
        decision,
        limits: reservation.limits().to_vec(),
        reservation: is_counted.then(|| Box::new(reservation)),
    })
}

pub(crate) async fn call(
    limiter: &Limiter,
    operation: Operation,
    key: &str,
    request: &Request,
) -> Result<Decision, Error> {
    match operation {
        Operation::Hit => limiter.hit(key, request).await,
        Operation::Peek => limiter.peek(key, request).await,
        Operation::Charge => limiter.charge(key, request).await,
        Operation::Refund => limiter.refund(key, request).await,
    }
}
