//! The one place through which every outcome passes, on its way to the metrics and the decision log.

use tollgate_client::Source;
use tollgate_core::Operation;
use tollgate_rules::{OnFailure, PlanError};

use crate::event::{Event, Outcome, PlanOrigin};
use crate::refusal::time_left;
use crate::{DecisionLog, Refusal, TakenStep, Unavailable, Verdict, telemetry};

#[derive(Default)]
pub(crate) struct Recorder {
    pub(crate) log: Option<DecisionLog>,
}

impl Recorder {
    /// For a request that has no plan.
    pub(crate) fn not_planned(&self, origin: PlanOrigin, error: PlanError) {
        let cause = error.to_string();
        let mut event = Event::new(Outcome::Refused);
        event.cause = Some(&cause);
        if error == PlanError::Forbidden {
            event.outcome = Outcome::Forbidden;
        }
        if let PlanError::Blocked { until } = error {
            telemetry::count_blocked();
            event.outcome = Outcome::Blocked;
            event.wait = until.map(time_left);
        }
        self.record(origin, event);
    }

    /// For the denials and fallbacks among a request's steps. A refund decides nothing.
    pub(crate) fn decided(&self, origin: PlanOrigin, verdict: &Verdict) {
        for taken in verdict.steps() {
            if taken.step.operation != Operation::Refund {
                self.record_step(origin, taken);
            }
        }
        if let Some(Refusal::Unavailable(cause)) = verdict.refusal()
            && *cause != Unavailable::StoreDown
        {
            self.refused(origin, *cause);
        }
    }

    pub(crate) fn refused(&self, origin: PlanOrigin, cause: Unavailable) {
        let mut event = Event::new(Outcome::Refused);
        event.cause = Some(cause.message());
        self.record(origin, event);
    }

    /// For a request that goes ahead. Its one event names its most constraining limit.
    pub(crate) fn allowed(&self, origin: PlanOrigin, verdict: &Verdict) {
        telemetry::count_allowed(verdict.steps());
        let charges = verdict.enforced_charges();
        let mut event = match charges.min_by_key(|(_, decision)| decision.remaining) {
            Some((taken, decision)) => Event::of_limit(Outcome::Allowed, &taken.step, decision),
            None => Event::new(Outcome::Allowed),
        };
        event.wait = Some(verdict.hold_time());
        self.record(origin, event);
    }

    fn record_step(&self, origin: PlanOrigin, taken: &TakenStep) {
        let step = &taken.step;
        let fallback = fallback_of(taken);
        if let Some(denial) = taken.denial() {
            let outcome = if step.is_shadow() {
                Outcome::ShadowDenied
            } else if denial.banned {
                Outcome::Banned
            } else {
                Outcome::Denied
            };
            let (_, part) = step.limit_at(denial.which);
            telemetry::count_rule(&part.rule, outcome);
            let event = Event::of_limit(outcome, step, denial);
            self.record(origin, Event { fallback, ..event });
            return;
        }
        // Fallbacks are in the metrics already, with those of the steps that a verdict does not keep.
        let outcome = match fallback {
            Some(OnFailure::Open) => Outcome::FailedOpen,
            Some(OnFailure::Closed) => Outcome::FailedClosed,
            Some(OnFailure::Local) => Outcome::FailedLocal,
            None => return,
        };
        for part in &step.parts {
            let mut event = Event::of_rule(outcome, step, &part.rule);
            event.limit = part.limits.first();
            event.fallback = fallback;
            self.record(origin, event);
        }
    }

    fn record(&self, origin: PlanOrigin, event: Event) {
        if let Some(log) = &self.log {
            log.record(origin, &event);
        }
    }
}

fn fallback_of(taken: &TakenStep) -> Option<OnFailure> {
    match taken.answer.map(|decision| decision.source) {
        Ok(Source::FailedOpen) => Some(OnFailure::Open),
        Ok(Source::FailedLocal) => Some(OnFailure::Local),
        Err(Unavailable::StoreDown) => Some(OnFailure::Closed),
        Ok(_) | Err(_) => None,
    }
}
