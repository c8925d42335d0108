//! The metrics and log lines that every front end has.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use metrics::{
    Label, counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram,
};
use tollgate_client::{Error, Source};
use tollgate_core::Operation;
use tollgate_net::LogThrottle;
use tollgate_rules::{OnFailure, Rule, RuleSet, Step};

use crate::TakenStep;
use crate::event::Outcome;

const DECISIONS: &str = "tollgate_gateway_decisions_total";
const BLOCKED: &str = "tollgate_gateway_blocked_total";
const FALLBACKS: &str = "tollgate_gateway_fallbacks_total";
const STORE_ERRORS: &str = "tollgate_gateway_store_errors_total";
const STORE_LATENCY: &str = "tollgate_gateway_store_latency_seconds";
const UNREAD_COSTS: &str = "tollgate_gateway_unread_costs_total";
const HELD: &str = "tollgate_gateway_held_requests";
const RELOADS: &str = "tollgate_gateway_rules_reloads_total";
const RULES_FAULTY: &str = "tollgate_gateway_rules_faulty";
const RULES: &str = "tollgate_gateway_rules";

/// Describes the metrics, and starts at 0 those that alerts watch, so that their first rise shows.
pub(crate) fn describe() {
    describe_counter!(DECISIONS, "Requests, by rule and outcome");
    describe_counter!(BLOCKED, "Requests that a block refused");
    describe_counter!(FALLBACKS, "Decisions left to a rule's failure policy");
    describe_counter!(
        STORE_ERRORS,
        "Calls that the store refused, as for a wrong password"
    );
    describe_histogram!(STORE_LATENCY, "Time that a call to the store took");
    describe_counter!(UNREAD_COSTS, "Responses whose true cost could not be read");
    describe_gauge!(HELD, "Requests that a leaky limit is holding");
    describe_counter!(RELOADS, "Changes to the rules, applied or refused");
    describe_gauge!(
        RULES_FAULTY,
        "1 if the last change to the rules was refused"
    );
    describe_gauge!(RULES, "Rules in force");
    counter!(STORE_ERRORS).increment(0);
    for policy in [OnFailure::Open, OnFailure::Closed, OnFailure::Local] {
        counter!(FALLBACKS, "policy" => policy.name()).increment(0);
    }
    counter!(RELOADS, "outcome" => "applied").increment(0);
    counter!(RELOADS, "outcome" => "failed").increment(0);
}

/// For a request that goes ahead.
pub(crate) fn count_allowed(steps: &[TakenStep]) {
    for taken in steps {
        if taken
            .counter_decision()
            .is_some_and(|decision| decision.allowed)
        {
            count_step(&taken.step, Outcome::Allowed);
        }
    }
}

/// Counts under each of a step's rules. A refund decides nothing, so it is left out.
pub(crate) fn count_step(step: &Step, outcome: Outcome) {
    if step.operation != Operation::Refund {
        for part in &step.parts {
            count_rule(&part.rule, outcome);
        }
    }
}

pub(crate) fn count_rule(rule: &Rule, outcome: Outcome) {
    // The Prometheus recorder copies labels for each count, unless they are shared.
    let labels: Arc<[Label]> = Arc::new([
        Label::new("rule", rule.name.clone()),
        Label::from_static_parts("outcome", outcome.name()),
    ]);
    counter!(DECISIONS, labels).increment(1);
}

pub(crate) fn count_blocked() {
    counter!(BLOCKED).increment(1);
}

pub(crate) fn fell_back(policy: OnFailure) {
    static LOG: LogThrottle = LogThrottle::new();
    LOG.warn(format_args!(
        "the store did not decide a request; the failure policy {} did",
        policy.name()
    ));
    counter!(FALLBACKS, "policy" => policy.name()).increment(1);
}

/// Records a call's time, unless the limiter answered it without asking the store. A call that
/// failed has no source.
pub(crate) fn store_called(source: Option<Source>, time: Duration) {
    if source.is_none_or(|source| source == Source::Store) {
        histogram!(STORE_LATENCY).record(time);
    }
}

/// Why a response gave no true cost.
#[derive(Clone, Copy)]
pub(crate) enum CostFault {
    Missing,
    Unreadable,
}

pub(crate) fn cost_not_read(rule: &Rule, fault: CostFault) {
    static LOG: LogThrottle = LogThrottle::new();
    let cause = match fault {
        CostFault::Missing => "missing",
        CostFault::Unreadable => "unreadable",
    };
    counter!(UNREAD_COSTS, "rule" => rule.name.clone(), "cause" => cause).increment(1);
    LOG.warn(format_args!(
        "a response's cost is {cause} under the rule {:?}; the estimate stays charged",
        rule.name
    ));
}

/// An outage is left out, since it shows as fallbacks.
pub(crate) fn store_failed(error: &Error) {
    static LOG: LogThrottle = LogThrottle::new();
    if *error != Error::Unavailable {
        counter!(STORE_ERRORS).increment(1);
        LOG.error(format_args!("{error}; the failure policy is deciding"));
    }
}

/// Counts a request as held, until it is dropped.
pub(crate) struct HeldRequest(());

impl HeldRequest {
    pub(crate) fn new() -> HeldRequest {
        gauge!(HELD).increment(1);
        HeldRequest(())
    }
}

impl Drop for HeldRequest {
    fn drop(&mut self) {
        gauge!(HELD).decrement(1);
    }
}

/// Records that the first rules are in force.
pub fn rules_loaded(count: usize) {
    gauge!(RULES).set(count as f64);
    gauge!(RULES_FAULTY).set(0);
}

/// Records and logs that new rules are in force.
pub fn rules_reloaded(count: usize) {
    counter!(RELOADS, "outcome" => "applied").increment(1);
    rules_loaded(count);
    tracing::info!(rules = count, "rules reloaded");
}

/// As [`rules_loaded`], for a rules file.
pub(crate) fn rule_set_loaded(rules: &RuleSet) {
    rules_warnings(rules);
    rules_loaded(rules.rules().len());
}

/// As [`rules_reloaded`], for a rules file.
pub(crate) fn rule_set_reloaded(rules: &RuleSet) {
    rules_warnings(rules);
    rules_reloaded(rules.rules().len());
}

/// Logs what the rules say but probably do not mean.
pub(crate) fn rules_warnings(rules: &RuleSet) {
    for warning in rules.warnings() {
        tracing::warn!("in the rules, {warning}");
    }
}

/// Records and logs that new rules are faulty.
pub fn rules_refused(error: &dyn Display) {
    counter!(RELOADS, "outcome" => "failed").increment(1);
    gauge!(RULES_FAULTY).set(1);
    tracing::error!("{error}; the old rules stay");
}

#[cfg(feature = "service")]
pub(crate) fn rules_service(is_up: bool) {
    const UP: &str = "tollgate_gateway_rules_service_up";
    describe_gauge!(UP, "1 if the rules service answered when it was last asked");
    gauge!(UP).set(u8::from(is_up));
}

#[cfg(feature = "service")]
pub(crate) fn clients_kept(is_keeping: bool) {
    const KEPT: &str = "tollgate_gateway_clients_kept";
    describe_gauge!(
        KEPT,
        "1 while the rules service has a different database with no clients"
    );
    gauge!(KEPT).set(u8::from(is_keeping));
}

#[cfg(feature = "service")]
pub(crate) fn reports_lost(count: u64) {
    const LOST: &str = "tollgate_gateway_reports_lost_total";
    describe_counter!(
        LOST,
        "Reports that the rules service refused, or was down too long for"
    );
    counter!(LOST).increment(count);
}
