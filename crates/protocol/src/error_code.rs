//! The codes that error replies start with. A program goes by the code, and the rest is for people.

use std::fmt;

/// What kind of error a reply is. A new code also goes into `ALL`, or it is read as `Generic`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorCode {
    /// No node serves the key's slot just now.
    ClusterDown,
    /// The keys of one command or transaction are in different slots.
    CrossSlot,
    /// The node is in protected mode.
    Denied,
    /// A command in the transaction was refused.
    ExecAbort,
    /// Another node has the key. See [`moved_to`].
    Moved,
    /// The connection has not given the password.
    NoAuth,
    /// The user may not run the command, or use the key.
    NoPerm,
    /// The version of RESP is unknown.
    NoProto,
    /// The forwarding port could not get an answer from the key's owner in time.
    TryAgain,
    /// The password is wrong.
    WrongPass,
    /// The key is a plain counter where limits were expected, or the reverse.
    WrongType,
    /// The key has no room for another reservation.
    TooManyReservations,
    /// The command needs every member of the cluster to be upgraded.
    UpgradeNeeded,
    /// The node has no room for another connection.
    TooManyClients,
    /// The key has no room for another counter.
    TooManyCounters,
    /// Any other error.
    Generic,
}

/// `Generic` is last, since other codes start as it does.
const ALL: [ErrorCode; 16] = [
    ErrorCode::ClusterDown,
    ErrorCode::CrossSlot,
    ErrorCode::Denied,
    ErrorCode::ExecAbort,
    ErrorCode::Moved,
    ErrorCode::NoAuth,
    ErrorCode::NoPerm,
    ErrorCode::NoProto,
    ErrorCode::TryAgain,
    ErrorCode::WrongPass,
    ErrorCode::WrongType,
    ErrorCode::TooManyReservations,
    ErrorCode::UpgradeNeeded,
    ErrorCode::TooManyClients,
    ErrorCode::TooManyCounters,
    ErrorCode::Generic,
];

impl ErrorCode {
    /// The code as it is sent. No code may ever change.
    pub fn as_str(self) -> &'static str {
        match self {
            ErrorCode::ClusterDown => "CLUSTERDOWN",
            ErrorCode::CrossSlot => "CROSSSLOT",
            ErrorCode::Denied => "DENIED",
            ErrorCode::ExecAbort => "EXECABORT",
            ErrorCode::Moved => "MOVED",
            ErrorCode::NoAuth => "NOAUTH",
            ErrorCode::NoPerm => "NOPERM",
            ErrorCode::NoProto => "NOPROTO",
            ErrorCode::TryAgain => "TRYAGAIN",
            ErrorCode::WrongPass => "WRONGPASS",
            ErrorCode::WrongType => "WRONGTYPE",
            // Clients treat `ERR` as the caller's fault, and do not retry it.
            ErrorCode::TooManyReservations => "ERR too many reservations:",
            ErrorCode::UpgradeNeeded => "ERR upgrade needed:",
            // Redis clients and the first release know these two by their whole line, so the line
            // is the code.
            ErrorCode::TooManyClients => "ERR max number of clients reached",
            ErrorCode::TooManyCounters => "ERR too many counters: a key holds at most 1024",
            ErrorCode::Generic => "ERR",
        }
    }

    /// The code of an error reply, which is given without its `-`. An unknown code is `Generic`.
    pub fn of(reply: &str) -> ErrorCode {
        ALL.into_iter()
            .find(|code| code.detail(reply).is_some())
            .unwrap_or(ErrorCode::Generic)
    }

    /// What follows this code in a reply, if the reply starts with it.
    fn detail(self, reply: &str) -> Option<&str> {
        match reply.strip_prefix(self.as_str())? {
            "" => Some(""),
            rest => rest.strip_prefix(' '),
        }
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// The `host:port` in a reply `MOVED slot host:port`.
pub fn moved_to(reply: &str) -> Option<&str> {
    let (_slot, address) = ErrorCode::Moved.detail(reply)?.split_once(' ')?;
    Some(address)
}

#[cfg(test)]
mod tests {
    use tollgate_core::InvalidLimit;

    use super::*;

    #[test]
    fn every_code_is_read_back() {
        for code in ALL {
            assert_eq!(ErrorCode::of(code.as_str()), code);
            assert_eq!(ErrorCode::of(&format!("{code} for some reason")), code);
        }
        let full = format!("ERR {}", InvalidLimit::TooManyCounters);
        assert_eq!(ErrorCode::of(&full), ErrorCode::TooManyCounters);
        let full = format!("ERR {}", InvalidLimit::TooManyReservations);
        assert_eq!(ErrorCode::of(&full), ErrorCode::TooManyReservations);
    }

    #[test]
    fn a_clients_own_words_are_not_taken_for_a_code() {
        for reply in [
            "ERR unknown command 'MOVED'",
            "ERR not 'max number of clients reached'",
            "MOVEDX 1 a:1",
        ] {
            assert_eq!(ErrorCode::of(reply), ErrorCode::Generic);
            assert_eq!(moved_to(reply), None);
        }
        assert_eq!(moved_to("MOVED 7 ::1:6390"), Some("::1:6390"));
    }
}
