//! From the engine's verdict to Envoy's response.

use std::time::UNIX_EPOCH;

use tollgate_client::{Decision, Limit};
use tollgate_engine::{TakenStep, Verdict};

use crate::metadata::dynamic_metadata;
use crate::plan::Match;
use crate::proto::{
    Code, DescriptorStatus, Duration, RateLimit, RateLimitRequest, RateLimitResponse, Unit,
};

pub(crate) fn response_for(
    request: &RateLimitRequest,
    matches: Vec<Match>,
    verdict: &Verdict,
) -> RateLimitResponse {
    let mut steps = verdict.steps().iter();
    let mut statuses = Vec::new();
    let mut passed_metadata = Vec::new();
    let mut has_metadata = false;
    for matched in matches {
        statuses.push(match matched {
            Match::Nothing => bare_status(false),
            Match::Unlimited => DescriptorStatus {
                limit_remaining: u32::MAX,
                ..bare_status(false)
            },
            Match::Limited {
                name,
                unit,
                metadata,
            } => {
                let taken = steps.next().expect("every step is reported");
                has_metadata |= metadata.is_some();
                if !taken.refuses() {
                    passed_metadata.extend(metadata);
                }
                status_of(taken, name, unit)
            }
        });
    }
    RateLimitResponse {
        overall_code: code(verdict.refusal().is_some()),
        statuses,
        dynamic_metadata: has_metadata.then(|| dynamic_metadata(request, &passed_metadata)),
    }
}

fn status_of(taken: &TakenStep, name: String, unit: Unit) -> DescriptorStatus {
    let Some(decision) = taken.counter_decision() else {
        return bare_status(taken.refuses());
    };
    let (limit, part) = taken.step.limit_at(0);
    let remaining = if taken.denial().is_some() {
        0
    } else if taken.is_given_back {
        decision.remaining + part.cost
    } else {
        decision.remaining
    };
    DescriptorStatus {
        code: code(taken.refuses()),
        current_limit: Some(RateLimit {
            name,
            requests_per_unit: saturated(limit.count()),
            unit: unit.into(),
        }),
        limit_remaining: saturated(remaining),
        duration_until_reset: Some(Duration {
            seconds: seconds_until_reset(&decision, limit) as i64,
        }),
    }
}

fn seconds_until_reset(decision: &Decision, limit: &Limit) -> u64 {
    if !decision.reset_after.is_zero() {
        return decision.reset_after.as_millis().div_ceil(1000) as u64;
    }
    // A counter that is not in use has no reset of its own, so the end of its window is given.
    let window_ms = limit.window().as_millis().expect("every unit has a length");
    let window_s = window_ms / 1000;
    let now_s = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    window_s - now_s % window_s
}

/// A status with no figures.
fn bare_status(is_over: bool) -> DescriptorStatus {
    DescriptorStatus {
        code: code(is_over),
        ..DescriptorStatus::default()
    }
}

fn code(is_over: bool) -> i32 {
    let code = if is_over { Code::OverLimit } else { Code::Ok };
    code.into()
}

fn saturated(amount: u64) -> u32 {
    amount.try_into().unwrap_or(u32::MAX)
}
