//! A gateway's metrics and logs.

use std::fmt::Display;
use std::time::{Duration, Instant};

use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram};
use parking_lot::Mutex;
use tollgate_client::{Decision, Error, Source};
use tollgate_rules::OnFailure;

const DECISIONS: &str = "tollgate_gateway_decisions_total";
const FALLBACKS: &str = "tollgate_gateway_fallbacks_total";
const STORE_ERRORS: &str = "tollgate_gateway_store_errors_total";
const STORE_LATENCY: &str = "tollgate_gateway_store_latency_seconds";
const HELD: &str = "tollgate_gateway_held_requests";
const RELOADS: &str = "tollgate_gateway_rules_reloads_total";
const RULES_FAULTY: &str = "tollgate_gateway_rules_faulty";
const RULES: &str = "tollgate_gateway_rules";
const LOG_INTERVAL: Duration = Duration::from_secs(10);

/// Describes the metrics, and starts at 0 those that alerts watch, so that their first rise shows.
pub(crate) fn describe() {
    describe_counter!(DECISIONS, "Requests, by rule and outcome");
    describe_counter!(FALLBACKS, "Decisions left to a rule's failure policy");
    describe_counter!(
        STORE_ERRORS,
        "Calls that the store refused, as for a wrong password"
    );
    describe_histogram!(STORE_LATENCY, "Time that a call to the store took");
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
    ["applied", "failed"]
        .into_iter()
        .for_each(|outcome| counter!(RELOADS, "outcome" => outcome).increment(0));
}

pub(crate) fn decided(rule: &str, outcome: &'static str) {
    counter!(DECISIONS, "rule" => rule.to_owned(), "outcome" => outcome).increment(1);
}

pub(crate) fn fell_back(policy: OnFailure) {
    counter!(FALLBACKS, "policy" => policy.name()).increment(1);
}

/// Times a hit, unless it was answered without asking the store.
pub(crate) async fn timed(
    hit: impl Future<Output = Result<Decision, Error>>,
) -> Result<Decision, Error> {
    let started = Instant::now();
    let outcome = hit.await;
    if outcome
        .as_ref()
        .map_or(true, |decision| decision.source == Source::Store)
    {
        histogram!(STORE_LATENCY).record(started.elapsed());
    }
    outcome
}

/// An outage is left out, since it shows as fallbacks.
pub(crate) fn store_error(error: &Error) {
    static LOG: Throttle = Throttle::new();
    if *error != Error::Unavailable {
        counter!(STORE_ERRORS).increment(1);
        LOG.error(format_args!("{error}; the failure policy is deciding"));
    }
}

pub(crate) fn held(change: f64) {
    gauge!(HELD).increment(change);
}

pub(crate) fn rules_loaded(count: usize) {
    gauge!(RULES).set(count as f64);
    gauge!(RULES_FAULTY).set(0);
}

/// A change that gave so many rules, or was refused.
pub(crate) fn reloaded(outcome: Result<usize, &dyn Display>) {
    counter!(RELOADS, "outcome" => if outcome.is_ok() { "applied" } else { "failed" }).increment(1);
    match outcome {
        Ok(count) => {
            rules_loaded(count);
            tracing::info!(rules = count, "rules reloaded");
        }
        Err(error) => {
            gauge!(RULES_FAULTY).set(1);
            tracing::error!("{error}; the old rules stay");
        }
    }
}

#[cfg(feature = "server")]
pub(crate) fn rules_service(is_up: bool) {
    const UP: &str = "tollgate_gateway_rules_service_up";
    describe_gauge!(UP, "1 if the rules service answered when it was last asked");
    gauge!(UP).set(u8::from(is_up));
}

/// Logs a fault that every request may meet, without flooding the log.
pub(crate) struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    pub(crate) const fn new() -> Throttle {
        Throttle(Mutex::new(None))
    }

    pub(crate) fn error(&self, message: impl Display) {
        let mut last = self.0.lock();
        if last.is_none_or(|last| last.elapsed() >= LOG_INTERVAL) {
            *last = Some(Instant::now());
            tracing::error!("{message}");
        }
    }
}
