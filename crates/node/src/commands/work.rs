//! Counts the work that commands do, so that no turn holds its locks for long.
//!
//! The cluster's thread needs those locks, and a node that keeps it waiting loses its lease. A unit
//! is about the work of one plain hit. Work is counted and not timed, so that a command has the same
//! reply on a busy machine.

use tollgate_protocol::ErrorReply;

use super::spec::{Command, Flags};

/// A turn ends after the command that takes it past this. So does one step of a `SCAN`.
pub(super) const TURN_UNITS: usize = 20_000;
/// Past this, a transaction runs only its writes.
pub(super) const TRANSACTION_READ_UNITS: usize = 1_000_000;
/// Past this, it runs nothing more. The gap keeps reads from using up what plain writes need.
pub(super) const TRANSACTION_UNITS: usize = 2_000_000;

/// Reading or writing this many bytes is a unit.
pub(super) const BYTES_PER_UNIT: usize = 64;
/// Searching this many bytes of a key's counters is a unit. That is eight counters.
pub(super) const RECORD_BYTES_PER_UNIT: usize = 128;
/// Sorting the hottest keys, for `RL.TOP`.
pub(super) const TOP_UNITS: usize = 10_000;
/// Visiting every shard or every slot.
const WHOLE_NODE_UNITS: usize = 1000;

/// What a command costs whatever its arguments are. Its handler adds the rest.
pub(super) fn base_units(command: &Command) -> usize {
    if command.flags.has(Flags::EVERY_KEY) || command.flags.has(Flags::NEEDS_TOPOLOGY) {
        WHOLE_NODE_UNITS
    } else {
        1
    }
}

/// The result of each command that a transaction has no budget left for.
pub(super) fn over_budget() -> ErrorReply {
    ErrorReply::generic("not run: the transaction is over its budget of work")
}
