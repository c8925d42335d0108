//! How a limit stands, and the response headers that say so.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{HeaderMap, HeaderValue};
use tollgate_client::{Decision, Limit};
use tollgate_rules::{Rule, Step};

use crate::limit_headers::{HeaderSet, IetfItems, MAIN_NAMES};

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
    pub(crate) limit: Limit,
    decided_at: SystemTime,
    ietf_headers: bool,
    /// One for each rule that has a `header_suffix`.
    suffixed: Vec<LimitStatus>,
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
            suffixed: Vec::new(),
        }
    }

    /// Also reports a decision's rule in its own headers, if it has a `header_suffix`. Of a rule that
    /// counted the request under several keys, the one with the least remaining is reported.
    pub(crate) fn add_suffixed(&mut self, step: &Step, decision: Decision) {
        let rule = &step.limit_at(decision.which).1.rule;
        if rule.own_headers.is_none() {
            return;
        }
        let status = LimitStatus::new(step, decision, false);
        let mut others = self.suffixed.iter_mut();
        match others.find(|other| Arc::ptr_eq(&other.rule, rule)) {
            Some(other) if other.remaining() <= status.remaining() => {}
            Some(other) => *other = status,
            None => self.suffixed.push(status),
        }
    }

    /// Sets `X-RateLimit-Limit`, `-Remaining` and `-Reset`, and the IETF's headers if the rules ask.
    /// A set of the backend's own stays, if it has less remaining.
    pub fn write_headers(&self, headers: &mut HeaderMap) {
        self.header_set().write(headers, &MAIN_NAMES);
        for status in &self.suffixed {
            status.write_suffixed_headers(headers);
        }
        if !self.decision.allowed {
            self.write_suffixed_headers(headers);
        }
        if self.ietf_headers {
            self.ietf_items().write(headers);
        }
    }

    /// Whole seconds, rounded up.
    pub(crate) fn retry_after_s(&self) -> Option<u64> {
        let wait = self.decision.retry_after?;
        Some(whole_seconds(wait).max(1))
    }

    fn write_suffixed_headers(&self, headers: &mut HeaderMap) {
        if let Some(names) = &self.rule.own_headers {
            self.header_set().write(headers, names);
        }
    }

    fn remaining(&self) -> u64 {
        if self.decision.allowed {
            self.decision.remaining
        } else {
            0
        }
    }

    fn header_set(&self) -> HeaderSet {
        let reset_at = self.decided_at + self.decision.reset_after - RESET_ALLOWANCE;
        let reset_at = reset_at.duration_since(UNIX_EPOCH).unwrap_or_default();
        HeaderSet {
            limit: self.decision.limit,
            remaining: self.remaining(),
            reset_at: whole_seconds(reset_at),
        }
    }

    fn ietf_items(&self) -> IetfItems {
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

        IetfItems {
            policy: HeaderValue::try_from(policy).expect("it is printable ASCII"),
            status: HeaderValue::try_from(status).expect("it is printable ASCII"),
            remaining,
        }
    }
}

pub(crate) fn whole_seconds(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000_000) as u64
}
