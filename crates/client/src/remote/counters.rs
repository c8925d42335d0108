//! Plain counters on nodes. No command gives both a value and its expiry, so two are pipelined.

use std::time::Duration;

use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};

use super::nodes::Nodes;
use crate::count::overflow;
use crate::{Count, Error, Source};

/// The reply to `INCREX`.
struct Increment {
    value: i64,
    added: i64,
}

pub(super) async fn increment(
    nodes: &Nodes,
    key: &[u8],
    amount: i64,
    expiry_ms: Option<u64>,
) -> Result<Count, Error> {
    let amount_text = amount.to_string();
    let expiry_text = expiry_ms.map(|ms| ms.to_string());
    let mut command = vec![b"INCREX", key, b"BYINT", amount_text.as_bytes()];
    if let Some(expiry_text) = &expiry_text {
        command.extend([b"PX", expiry_text.as_bytes(), b"ENX"]);
    }
    let call = nodes.call(key, &command, read_increment);
    let (increment, expires_in) = tokio::join!(biased; call, time_to_live(nodes, key));
    let increment = increment?;
    if increment.added != amount {
        return Err(overflow());
    }
    // The increment has counted, so a lost expiry must not fail it. A redirect can also put the
    // question before the increment. The expiry that was asked for is then the best answer.
    let asked = expiry_ms.map(Duration::from_millis);
    Ok(Count {
        value: increment.value,
        expires_in: expires_in.ok().flatten().or(asked),
        source: Source::Store,
    })
}

pub(super) async fn count(nodes: &Nodes, key: &[u8]) -> Result<Count, Error> {
    let command = [b"GET", key];
    let call = nodes.call(key, &command, read_value);
    let (value, expires_in) = tokio::join!(biased; call, time_to_live(nodes, key));
    Ok(Count {
        value: value?,
        expires_in: expires_in?,
        source: Source::Store,
    })
}

async fn time_to_live(nodes: &Nodes, key: &[u8]) -> Result<Option<Duration>, Error> {
    // It is negative for a key that is missing, or has no expiry.
    let read = |reply: &OwnedFrame| match reply {
        OwnedFrame::Integer(ms) => Some(u64::try_from(*ms).ok().map(Duration::from_millis)),
        _ => None,
    };
    nodes.call(key, &[b"PTTL", key], read).await
}

fn read_increment(reply: &OwnedFrame) -> Option<Increment> {
    let OwnedFrame::Array(fields) = reply else {
        return None;
    };
    let [OwnedFrame::Integer(value), OwnedFrame::Integer(added)] = fields[..] else {
        return None;
    };
    Some(Increment { value, added })
}

fn read_value(reply: &OwnedFrame) -> Option<i64> {
    match reply {
        OwnedFrame::Null => Some(0),
        _ => reply.as_str()?.parse().ok(),
    }
}
