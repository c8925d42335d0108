//! The objects that calls give. `types/index.d.ts` describes their fields.

use std::time::Duration;

use napi_derive::napi;
use tollgate_bindings::{self as bindings, source_name};

/// Rounded up, so that a caller who waits this long is not early.
pub(crate) fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros().div_ceil(1000) as f64
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct FullDecision {
    pub allowed: bool,
    pub limit: f64,
    pub remaining: f64,
    pub retry_after_ms: Option<f64>,
    pub reset_after_ms: f64,
    pub hold_ms: f64,
    pub which: u32,
    pub banned: bool,
    pub source: &'static str,
    pub limits: Vec<LimitStatus>,
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct LimitStatus {
    pub allowed: bool,
    pub limit: f64,
    pub remaining: f64,
    pub retry_after_ms: Option<f64>,
    pub reset_after_ms: f64,
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct Count {
    pub value: f64,
    pub expires_in_ms: Option<f64>,
    pub source: &'static str,
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct KeyReport {
    pub counters: Vec<CounterReport>,
    pub penalty: Option<PenaltyReport>,
    pub reservations: f64,
}

#[napi(object, object_from_js = false)]
pub struct CounterReport {
    pub name: String,
    pub algorithm: String,
    pub window_ms: f64,
    pub used: f64,
    pub reset_after_ms: f64,
}

#[napi(object, object_from_js = false)]
pub struct PenaltyReport {
    pub ban_ms: f64,
    pub strikes: f64,
    pub strikes_reset_after_ms: f64,
}

#[napi(object, object_from_js = false, use_nullable = true)]
pub struct NodeReport {
    pub address: String,
    pub info: Option<String>,
    pub error: Option<String>,
    pub hottest: Vec<KeyRate>,
    pub most_denied: Vec<KeyRate>,
}

#[napi(object, object_from_js = false)]
pub struct KeyRate {
    pub key: String,
    pub per_second: f64,
}

impl FullDecision {
    pub(crate) fn new(
        decision: bindings::Decision,
        limits: &[bindings::LimitStatus],
    ) -> FullDecision {
        FullDecision {
            allowed: decision.allowed,
            limit: decision.limit as f64,
            remaining: decision.remaining as f64,
            retry_after_ms: decision.retry_after.map(milliseconds),
            reset_after_ms: milliseconds(decision.reset_after),
            hold_ms: milliseconds(decision.hold),
            which: decision.which as u32,
            banned: decision.banned,
            source: source_name(decision.source),
            limits: limits.iter().map(LimitStatus::from).collect(),
        }
    }
}

impl From<&bindings::LimitStatus> for LimitStatus {
    fn from(status: &bindings::LimitStatus) -> LimitStatus {
        LimitStatus {
            allowed: status.allowed,
            limit: status.limit as f64,
            remaining: status.remaining as f64,
            retry_after_ms: status.retry_after.map(milliseconds),
            reset_after_ms: milliseconds(status.reset_after),
        }
    }
}

impl From<bindings::Count> for Count {
    fn from(count: bindings::Count) -> Count {
        Count {
            value: count.value as f64,
            expires_in_ms: count.expires_in.map(milliseconds),
            source: source_name(count.source),
        }
    }
}

impl From<bindings::KeyReport> for KeyReport {
    fn from(report: bindings::KeyReport) -> KeyReport {
        KeyReport {
            counters: report.counters.iter().map(CounterReport::from).collect(),
            penalty: report.penalty.map(PenaltyReport::from),
            reservations: report.reservations as f64,
        }
    }
}

impl From<&bindings::CounterReport> for CounterReport {
    fn from(counter: &bindings::CounterReport) -> CounterReport {
        CounterReport {
            name: String::from_utf8_lossy(&counter.name).into_owned(),
            algorithm: counter.algorithm.to_string(),
            window_ms: milliseconds(counter.window),
            used: counter.used as f64,
            reset_after_ms: milliseconds(counter.reset_after),
        }
    }
}

impl From<bindings::PenaltyReport> for PenaltyReport {
    fn from(penalty: bindings::PenaltyReport) -> PenaltyReport {
        PenaltyReport {
            ban_ms: milliseconds(penalty.ban),
            strikes: penalty.strikes as f64,
            strikes_reset_after_ms: milliseconds(penalty.strikes_reset_after),
        }
    }
}

impl From<bindings::NodeReport> for NodeReport {
    fn from(report: bindings::NodeReport) -> NodeReport {
        NodeReport {
            address: report.address,
            error: report.info.as_ref().err().map(ToString::to_string),
            info: report.info.ok(),
            hottest: report.hottest.iter().map(KeyRate::from).collect(),
            most_denied: report.most_denied.iter().map(KeyRate::from).collect(),
        }
    }
}

impl From<&bindings::KeyRate> for KeyRate {
    fn from(rate: &bindings::KeyRate) -> KeyRate {
        KeyRate {
            key: String::from_utf8_lossy(&rate.key).into_owned(),
            per_second: rate.per_second as f64,
        }
    }
}
