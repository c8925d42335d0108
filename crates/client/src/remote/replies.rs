//! Turns a node's reply into a result.

use redis_protocol::resp2::types::OwnedFrame;
use tollgate_core::InvalidLimit;
use tollgate_protocol::{ErrorCode, decode_decision, decode_full_decision};

use super::in_flight::{CallError, Reply};
use crate::report::whole_number;
use crate::{Decision, Error, FullDecision, Request, Source};

/// How the first release refuses a word that it does not know. It has no codes for these errors,
/// but its texts can no longer change, and this client sends no malformed command.
const FIRST_RELEASE_ERRORS: [&str; 3] = [
    "ERR algo must be fixed, log, sliding, token or leaky, not ",
    "ERR syntax error: expected AND, BURST, AS, UNITS, COST, MAXWAIT or BAN, not ",
    "ERR window must be ",
];
const UNKNOWN_COMMAND: &str = "ERR unknown command ";

pub(super) fn read_decision(reply: Reply, request: &Request) -> Result<Decision, Error> {
    let decision = read_reply(reply, |frame| decode_decision(frame, &request.core))?;
    Ok(Decision::new(decision, Source::Store))
}

/// It has the limits' statuses only if the request asked for them.
pub(super) fn read_full_decision(reply: Reply, request: &Request) -> Result<FullDecision, Error> {
    if !request.core.wants_all() {
        return read_decision(reply, request).map(FullDecision::without_limits);
    }
    let full = read_reply(reply, |frame| decode_full_decision(frame, &request.core))?;
    Ok(FullDecision::new(&full, Source::Store))
}

/// Reads a 1 or a 0.
pub(super) fn read_flag(reply: Reply) -> Result<bool, Error> {
    Ok(read_reply(reply, whole_number)? == 1)
}

pub(super) fn read_reply<T>(
    reply: Reply,
    read: impl FnOnce(&OwnedFrame) -> Option<T>,
) -> Result<T, Error> {
    match reply {
        Ok(OwnedFrame::Error(text)) => Err(read_error(&text)),
        Ok(frame) => {
            read(&frame).ok_or_else(|| Error::Refused("the store's reply is not Tollgate's".into()))
        }
        Err(CallError::Refused(cause)) => Err(Error::Refused(cause)),
        Err(CallError::NotSent | CallError::NoReply) => Err(Error::Unavailable),
    }
}

pub(super) fn keys_apart() -> Error {
    Error::Setup(
        "the keys of one request must be on one node: give them the same {tag}, as in {acme} and {acme}:ann"
            .into(),
    )
}

fn read_error(text: &str) -> Error {
    match ErrorCode::of(text) {
        ErrorCode::TooManyCounters => InvalidLimit::TooManyCounters.into(),
        ErrorCode::TooManyReservations => InvalidLimit::TooManyReservations.into(),
        ErrorCode::WrongType => InvalidLimit::WrongType.into(),
        ErrorCode::CrossSlot => keys_apart(),
        // A forwarding port says this in a failover. The command may have run.
        ErrorCode::TryAgain => Error::Unavailable,
        ErrorCode::UpgradeNeeded => {
            Error::UpgradeNeeded(format!("the cluster is only partly upgraded: {text}"))
        }
        ErrorCode::Generic if is_from_older_node(text) => Error::UpgradeNeeded(format!(
            "the node is too old for this feature, and must be upgraded: {text}"
        )),
        ErrorCode::Generic
        | ErrorCode::ClusterDown
        | ErrorCode::Denied
        | ErrorCode::ExecAbort
        | ErrorCode::Moved
        | ErrorCode::NoAuth
        | ErrorCode::NoPerm
        | ErrorCode::NoProto
        | ErrorCode::TooManyClients
        | ErrorCode::WrongPass => Error::Refused(format!("the store refused a command: {text}")),
    }
}

fn is_from_older_node(text: &str) -> bool {
    match text.strip_prefix(UNKNOWN_COMMAND) {
        // Redis goes on to list the arguments, and no upgrade would help it.
        Some(name) => !name.contains(' '),
        None => FIRST_RELEASE_ERRORS
            .iter()
            .any(|start| text.starts_with(start)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_older_tollgate_is_told_to_upgrade() {
        for (text, needs_upgrade) in [
            ("ERR unknown command 'RL.SETTLE'", true),
            ("ERR upgrade needed: a member is older", true),
            (
                "ERR unknown command 'RL.HIT', with args beginning with: 'k' ",
                false,
            ),
            ("NOPERM this user may not", false),
        ] {
            let error = read_error(text);
            assert_eq!(
                matches!(error, Error::UpgradeNeeded(_)),
                needs_upgrade,
                "{text}"
            );
            assert!(error.to_string().contains(text));
        }
    }
}
