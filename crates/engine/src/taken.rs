//! A step of a plan, with what became of it.

use tollgate_client::{Decision, Request, Source};
use tollgate_core::Operation;
use tollgate_rules::Step;

use crate::Unavailable;

/// A step that the store, or the failure policy, has answered.
#[derive(Debug)]
pub struct TakenStep {
    /// The step. If the `local` policy decided, it has only the rules with that policy.
    pub step: Step,
    /// The decision, or why the step refuses without one.
    pub answer: Result<Decision, Unavailable>,
    /// Whether its hit has been refunded since the decision.
    pub is_given_back: bool,
    pub(crate) request: Request,
}

impl TakenStep {
    pub(crate) fn new(
        step: Step,
        request: Request,
        answer: Result<Decision, Unavailable>,
    ) -> TakenStep {
        TakenStep {
            step,
            answer,
            is_given_back: false,
            request,
        }
    }

    /// The decision, if a counter made it. The `open` and `closed` policies have no counter.
    pub fn counter_decision(&self) -> Option<Decision> {
        self.answer
            .ok()
            .filter(|decision| decision.source != Source::FailedOpen)
    }

    /// The decision, if it is a denial. A shadow rule's is one too.
    pub fn denial(&self) -> Option<Decision> {
        // A refund's reply only says how a hit would fare.
        if self.step.operation == Operation::Refund {
            return None;
        }
        self.counter_decision().filter(|decision| !decision.allowed)
    }

    /// Whether the request would be refused if this were its only step.
    pub fn refuses(&self) -> bool {
        if self.step.is_shadow() || self.step.operation == Operation::Refund {
            return false;
        }
        !self.answer.is_ok_and(|decision| decision.allowed)
    }

    /// The decision, if the step has added to a counter.
    pub(crate) fn charged_decision(&self) -> Option<Decision> {
        if self.step.operation != Operation::Hit {
            return None;
        }
        self.counter_decision().filter(|decision| decision.allowed)
    }
}
