//! How a limit stands, and the response headers that say so.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{HeaderMap, HeaderValue};
use tollgate_client::{Decision, Limit};
use tollgate_rules::{Rule, Step};

/// The store rounds up to a millisecond, and its answer takes time to come. Without this allowance,
/// a window that ends on the second would be said to end a second later.
const RESET_ALLOWANCE: Duration = Duration::from_millis(50);
/// The largest integer in a structured field, by RFC 9651.
const MAX_FIELD_INTEGER: u64 = 999_999_999_999_999;

/// How the limit that a decision reports stands.
#[derive(Debug)]
pub struct LimitStatus {
    pub(crate) rule: Arc<Rule>,
    pub(crate) decision: Decision,
    limit: Limit,
    decided_at: SystemTime,
    ietf_headers: bool,
}

impl LimitStatus {
    pub(crate) fn new(step: &Step, decision: Decision, ietf_headers: bool) -> LimitStatus {
        let (limit, part) = step.limit_at(decision.which);
        LimitStatus {
            rule: part.rule.clone(),
            decision,
            limit: limit.clone(),
            decided_at: SystemTime::now(),
            ietf_headers,
        }
    }

    /// Sets `X-RateLimit-Limit`, `-Remaining` and `-Reset`, and the IETF's headers if the rules ask.
    pub fn write_headers(&self, headers: &mut HeaderMap) {
        let reset_at = self.decided_at + self.decision.reset_after - RESET_ALLOWANCE;
        let reset_at = reset_at.duration_since(UNIX_EPOCH).unwrap_or_default();
        headers.insert("x-ratelimit-limit", self.decision.limit.into());
        headers.insert("x-ratelimit-remaining", self.remaining().into());
        headers.insert("x-ratelimit-reset", whole_seconds(reset_at).into());
        if self.ietf_headers {
            self.write_ietf_headers(headers);
        }
    }

    /// Whole seconds, rounded up.
    pub(crate) fn retry_after_s(&self) -> Option<u64> {
        let wait = self.decision.retry_after?;
        Some(whole_seconds(wait).max(1))
    }

    fn remaining(&self) -> u64 {
        if self.decision.allowed {
            self.decision.remaining
        } else {
            0
        }
    }

    fn write_ietf_headers(&self, headers: &mut HeaderMap) {
        // A structured field's string is printable ASCII, in which these two would need escapes.
        let is_unfit = |c: char| !(' '..='~').contains(&c) || c == '"' || c == '\\';
        let name = self.rule.name.replace(is_unfit, "_");

        let quota = self.limit.count().min(MAX_FIELD_INTEGER);
        let mut policy = format!("\"{name}\";q={quota}");
        if let Some(ms) = self.limit.window().as_millis()
            && ms.is_multiple_of(1000)
        {
            policy += &format!(";w={}", ms / 1000);
        }

        let remaining = self.remaining().min(MAX_FIELD_INTEGER);
        let reset_s = whole_seconds(self.decision.reset_after);
        let until_s = self.retry_after_s().unwrap_or(reset_s);
        let status = format!("\"{name}\";r={remaining};t={until_s}");

        for (header, text) in [("ratelimit-policy", policy), ("ratelimit", status)] {
            let value = HeaderValue::try_from(text).expect("it is printable ASCII");
            headers.insert(header, value);
        }
    }
}

fn whole_seconds(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000_000) as u64
}
