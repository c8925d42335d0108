//! What became of a request, and whose request it was.

use std::time::Duration;

use tollgate_client::{Decision, Limit};
use tollgate_rules::{ClientInfo, OnFailure, RequestInfo, Rule, RuleSet, Step};

/// What became of a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Allowed,
    Denied,
    Banned,
    ShadowDenied,
    FailedOpen,
    FailedClosed,
    /// The `local` policy allowed it.
    FailedLocal,
    /// It matches a `[[deny]]`.
    Forbidden,
    /// The rules service has blocked its client.
    Blocked,
    /// It was turned away for any other cause, such as its size or a full queue.
    Refused,
}

impl Outcome {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Outcome::Allowed => "allowed",
            Outcome::Denied => "denied",
            Outcome::Banned => "banned",
            Outcome::ShadowDenied => "shadow_denied",
            Outcome::FailedOpen => "failed_open",
            Outcome::FailedClosed => "failed_closed",
            Outcome::FailedLocal => "failed_local",
            Outcome::Forbidden => "forbidden",
            Outcome::Blocked => "blocked",
            Outcome::Refused => "refused",
        }
    }
}

/// One outcome. A request can have several, as when one rule allows it and a shadow rule would not.
#[derive(Clone, Copy)]
pub(crate) struct Event<'a> {
    pub(crate) outcome: Outcome,
    pub(crate) step: Option<&'a Step>,
    pub(crate) rule: Option<&'a Rule>,
    pub(crate) limit: Option<&'a Limit>,
    /// A denial's wait, or an allowed request's hold.
    pub(crate) wait: Option<Duration>,
    /// The failure policy that decided, if one did.
    pub(crate) fallback: Option<OnFailure>,
    /// Why it was forbidden or refused.
    pub(crate) cause: Option<&'a str>,
}

impl<'a> Event<'a> {
    /// An event of no rule.
    pub(crate) fn new(outcome: Outcome) -> Event<'a> {
        Event {
            outcome,
            step: None,
            rule: None,
            limit: None,
            wait: None,
            fallback: None,
            cause: None,
        }
    }

    /// An event of one of a step's rules.
    pub(crate) fn of_rule(outcome: Outcome, step: &'a Step, rule: &'a Rule) -> Event<'a> {
        Event {
            step: Some(step),
            rule: Some(rule),
            ..Event::new(outcome)
        }
    }

    /// An event of the limit that a step's decision reports.
    pub(crate) fn of_limit(outcome: Outcome, step: &'a Step, decision: Decision) -> Event<'a> {
        let (limit, part) = step.limit_at(decision.which);
        Event {
            limit: Some(limit),
            wait: decision.retry_after,
            ..Event::of_rule(outcome, step, &part.rule)
        }
    }
}

/// What a plan was made from.
#[derive(Clone, Copy)]
pub(crate) enum PlanOrigin<'a> {
    Request(&'a RuleSet, &'a RequestInfo<'a>),
    /// The front end made the plan itself, as Envoy's service does.
    OwnPlan,
}

impl PlanOrigin<'_> {
    /// An event's client and tier. They are worked out only here, so only those who ask pay for them.
    pub(crate) fn client(&self, event: &Event) -> ClientInfo {
        match self {
            PlanOrigin::Request(rules, request) => rules.client_of(request),
            PlanOrigin::OwnPlan => ClientInfo {
                identity: event
                    .step
                    .and_then(|step| step.key.identity())
                    .map(str::to_owned),
                tier: None,
            },
        }
    }
}
