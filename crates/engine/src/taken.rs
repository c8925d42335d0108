//! A step of a plan, with what became of it.

use std::cmp::Reverse;
use std::ops::Range;
use std::time::{Duration, Instant};

use tollgate_client::{
    Decision, FailurePolicy, FullDecision, LimitStatus, Request, Reservation, Source,
};
use tollgate_core::Operation;
use tollgate_rules::Step;

use crate::store_requests::is_concurrent;
use crate::{Options, Unavailable};

/// A place usually comes free long before its lease ends, which is the wait that the store gives.
const WAIT_FOR_PLACE: Duration = Duration::from_secs(1);

/// A step that the store, or the failure policy, has answered.
#[derive(Debug)]
pub struct TakenStep {
    /// The step. If the `local` policy decided, it has only the rules with that policy.
    pub step: Step,
    /// The decision, or why the step refuses without one.
    pub answer: Result<Decision, Unavailable>,
    /// Whether its hit has been given back since the decision.
    pub is_given_back: bool,
    pub(crate) request: Request,
    pub(crate) decided_at: Instant,
    /// One for each of the step's limits, or none if the store was not asked for them.
    pub(crate) limits: Vec<LimitStatus>,
    /// What its hit holds. Dropping it cancels the hit, until the request goes ahead.
    pub(crate) reservation: Option<Box<Reservation>>,
    /// The failure policy that decided, if one did.
    pub(crate) policy: Option<FailurePolicy>,
    /// Whether the policy decided because the store did not answer, and not because it refused.
    pub(crate) found_store_down: bool,
}

/// What the store, or a policy, says of a step.
pub(crate) struct Reply {
    pub(crate) decision: Decision,
    pub(crate) limits: Vec<LimitStatus>,
    pub(crate) reservation: Option<Box<Reservation>>,
}

impl From<Decision> for Reply {
    fn from(decision: Decision) -> Reply {
        Reply {
            decision,
            limits: Vec::new(),
            reservation: None,
        }
    }
}

impl From<FullDecision> for Reply {
    fn from(full: FullDecision) -> Reply {
        Reply {
            limits: full.limits,
            ..full.decision.into()
        }
    }
}

impl TakenStep {
    pub(crate) fn answered(
        step: Step,
        request: Request,
        reply: Reply,
        decided_at: Instant,
    ) -> TakenStep {
        let decision = with_short_wait_for_places(&step, reply.decision, &reply.limits);
        TakenStep {
            step,
            answer: Ok(decision),
            is_given_back: false,
            request,
            decided_at,
            limits: reply.limits,
            reservation: reply.reservation,
            policy: None,
            found_store_down: false,
        }
    }

    pub(crate) fn unavailable(step: Step, request: Request, cause: Unavailable) -> TakenStep {
        TakenStep {
            step,
            answer: Err(cause),
            is_given_back: false,
            request,
            decided_at: Instant::now(),
            limits: Vec::new(),
            reservation: None,
            policy: None,
            found_store_down: false,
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

    pub(crate) fn holds_places(&self) -> bool {
        self.reservation.is_some() && self.step.holds_places()
    }

    /// A reservation ends all at once, so the step is later corrected by charges and refunds.
    pub(crate) fn free_places(&mut self) {
        if self.holds_places() {
            self.reservation = None;
        }
    }

    /// Whether it was charged, and stays open until the response.
    pub(crate) fn needs_response(&self, options: Options) -> bool {
        let cost_may_change = options.expects_report || self.step.watches_responses();
        self.holds_places() || (cost_may_change && self.charged_decision().is_some())
    }

    /// One of its decisions, with the time to its reset counted from now.
    pub(crate) fn aged(&self, mut decision: Decision) -> Decision {
        let age = self.decided_at.elapsed();
        decision.reset_after = decision.reset_after.saturating_sub(age);
        decision
    }

    /// A decision for each rule that has a `header_suffix`, which reports its most constraining limit.
    pub(crate) fn suffixed_decisions(&self) -> Vec<Decision> {
        let mut decisions = Vec::new();
        let Some(whole) = self.counter_decision() else {
            return decisions;
        };
        let mut end = 0;
        for part in &self.step.parts {
            let indexes = end..end + part.limits.len();
            end = indexes.end;
            if part.rule.own_headers.is_none() {
                continue;
            }
            if indexes.contains(&whole.which) {
                decisions.push(whole);
            } else if let Some((index, status)) = self.tightest_limit(indexes) {
                let mut decision = whole;
                report_limit(&mut decision, index, &status);
                decision.allowed = status.allowed && !whole.banned;
                decisions.push(decision);
            }
        }
        decisions
    }

    /// Makes an allowed decision report the most constraining of `limits`, as they now stand.
    pub(crate) fn report_tightest_limit(&mut self) {
        let tightest = self.tightest_limit(0..self.limits.len());
        if let (Ok(decision), Some((index, status))) = (&mut self.answer, tightest) {
            report_limit(decision, index, &status);
        }
    }

    fn tightest_limit(&self, indexes: Range<usize>) -> Option<(usize, LimitStatus)> {
        let statuses = indexes.filter_map(|index| Some((index, *self.limits.get(index)?)));
        statuses.min_by_key(|(_, status)| (status.remaining, Reverse(status.reset_after)))
    }
}

fn report_limit(decision: &mut Decision, index: usize, status: &LimitStatus) {
    decision.which = index;
    decision.limit = status.limit;
    decision.remaining = status.remaining;
    decision.reset_after = status.reset_after;
}

/// If a `concurrent` limit is full, the denial waits a second for it, or as long as another limit
/// or a ban needs.
fn with_short_wait_for_places(
    step: &Step,
    mut denial: Decision,
    limits: &[LimitStatus],
) -> Decision {
    let statuses = || step.limits().map(|(limit, _)| limit).zip(limits);
    if denial.retry_after.is_none()
        || !statuses().any(|(limit, status)| is_concurrent(limit) && !status.allowed)
    {
        return denial;
    }
    let mut longest = Duration::ZERO;
    if denial.banned {
        longest = denial.reset_after;
    }
    for (index, (limit, status)) in statuses().enumerate() {
        let mut status = *status;
        if is_concurrent(limit) && !status.allowed {
            status.retry_after = Some(WAIT_FOR_PLACE);
            status.reset_after = WAIT_FOR_PLACE;
        }
        if let Some(wait) = status.retry_after
            && wait > longest
        {
            longest = wait;
            if !denial.banned {
                report_limit(&mut denial, index, &status);
            }
        }
    }
    denial.retry_after = Some(longest);
    denial
}
