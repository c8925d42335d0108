//! Reads a node's replies, for clients.

use redis_protocol::resp2::types::OwnedFrame;
use tollgate_core::{Decision, FullDecision, LimitStatus, Request, Wait};

/// The integers of a decision, and of each limit that `ALL` adds.
const DECISION_FIELDS: usize = 6;
const LIMIT_FIELDS: usize = 4;

/// The decision in a reply to `request`, if that is what the reply holds.
pub fn decode_decision(reply: &OwnedFrame, request: &Request) -> Option<Decision> {
    use OwnedFrame::{Array, Integer};
    let Array(fields) = reply else { return None };
    let [
        Integer(allowed),
        Integer(limit),
        Integer(remaining),
        Integer(wait_ms),
        Integer(reset_ms),
        Integer(which),
        ..,
    ] = fields[..]
    else {
        return None;
    };
    // On the wire, limits count from 1, and 0 means none.
    let which = u8::try_from(which).ok()?;
    if usize::from(which) > request.limits().len() {
        return None;
    }
    Some(Decision {
        allowed: allowed == 1,
        limit: limit.try_into().ok()?,
        remaining: remaining.try_into().ok()?,
        wait: decode_wait(wait_ms),
        reset_ms: reset_ms.try_into().ok()?,
        which: which.checked_sub(1),
    })
}

/// The same as [`decode_decision`], for a request with `ALL`.
pub fn decode_full_decision(reply: &OwnedFrame, request: &Request) -> Option<FullDecision> {
    let OwnedFrame::Array(fields) = reply else {
        return None;
    };
    if fields.len() != DECISION_FIELDS + LIMIT_FIELDS * request.limits().len() {
        return None;
    }
    let limits = fields[DECISION_FIELDS..].chunks(LIMIT_FIELDS);
    Some(FullDecision {
        decision: decode_decision(reply, request)?,
        limits: limits.map(decode_status).collect::<Option<_>>()?,
    })
}

fn decode_status(fields: &[OwnedFrame]) -> Option<LimitStatus> {
    use OwnedFrame::Integer;
    let [
        Integer(capacity),
        Integer(remaining),
        Integer(wait_ms),
        Integer(reset_ms),
    ] = *fields
    else {
        return None;
    };
    Some(LimitStatus {
        capacity: capacity.try_into().ok()?,
        remaining: remaining.try_into().ok()?,
        wait: decode_wait(wait_ms),
        reset_ms: reset_ms.try_into().ok()?,
    })
}

fn decode_wait(wait_ms: i64) -> Wait {
    match u64::try_from(wait_ms) {
        Ok(wait_ms) => Wait::from_ms(wait_ms),
        Err(_) => Wait::NEVER,
    }
}

/// The value of a field in the text of `INFO`. The name `keys` gives the count in `db0`.
pub fn info_field<'a>(info: &'a str, name: &str) -> Option<&'a str> {
    if name == "keys" {
        let keyspace = info_field(info, "db0")?;
        return keyspace.strip_prefix("keys=")?.split(',').next();
    }
    info.lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}
