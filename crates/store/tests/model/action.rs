//! What a script does to a store. A script that fails is printed as commands.

use std::fmt;

use tollgate_core::{Operation, Request, Time};

use crate::naive::decide::keys_of_limits;

#[derive(Clone)]
pub(crate) struct Script {
    pub(crate) start: Time,
    /// With one shard the keys share a table. With more, a command on several keys takes several
    /// locks.
    pub(crate) shards: usize,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone)]
pub(crate) struct Step {
    /// The time that passes before the action.
    pub(crate) pause: Pause,
    /// An index in `KEY_NAMES`.
    pub(crate) key: usize,
    pub(crate) action: Action,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Pause {
    Micros(u64),
    /// Until this long before the key next loses a counter or a reservation.
    UntilExpiry {
        early_micros: u64,
    },
}

#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "most actions are the large one")]
pub(crate) enum Action {
    Command(Command),
    /// It must change no later reply.
    Upkeep(Upkeep),
}

#[derive(Clone, Debug)]
pub(crate) enum Command {
    Decide(Operation, Request),
    Settle(&'static str, Option<Request>),
    Cancel(&'static str),
    Renew(&'static str, u64),
    Ban(u64),
    Unban,
    Reset(Option<&'static str>),
    Delete,
    /// Adds to a plain counter, and keeps its expiry.
    Increment(i64),
    /// Makes a plain counter expire in so many milliseconds, or never.
    Expire(Option<u64>),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Upkeep {
    Sweep,
    SweepReplica,
    /// Gives the owner one more shard.
    Split,
    SplitReplica,
    /// Sends the replica the owner's changes.
    Replicate,
    /// Takes the owner's changes, which reach the replica only with the next ones.
    ReplicateSlowly,
    /// Sends the replica every key whole.
    Copy,
    /// Promotes the replica, and gives it a new one.
    Failover,
    /// Saves the owner, and loads it into a new store.
    Restart,
    /// The same by merging, twice.
    RestartByMerge,
    /// Merges the owner's own keys into it.
    MergeOwnKeys,
}

impl fmt::Debug for Script {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "from {:?}, in {} shards", self.start, self.shards)?;
        for step in &self.steps {
            writeln!(f, "{step:?}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "after {:?}, on key {}: ", self.pause, self.key)?;
        match &self.action {
            Action::Command(Command::Decide(operation, request)) => {
                write!(f, "{operation:?}")?;
                write_request(f, self.key, request)
            }
            Action::Command(Command::Settle(id, Some(request))) => {
                write!(f, "Settle {id}")?;
                write_request(f, self.key, request)
            }
            Action::Command(command) => write!(f, "{command:?}"),
            Action::Upkeep(upkeep) => write!(f, "{upkeep:?}"),
        }
    }
}

fn write_request(f: &mut fmt::Formatter<'_>, first_key: usize, request: &Request) -> fmt::Result {
    let keys = keys_of_limits(first_key, request);
    for (key, limit) in keys.iter().zip(request.limits()) {
        let name = limit.name().escape_ascii();
        let cost = request.cost_on(limit);
        write!(f, " [KEY {key} {limit} AS '{name}' UNITS {cost}]")?;
    }
    if let Some(id) = request.id() {
        write!(f, " ID {}", id.escape_ascii())?;
    }
    if let Some(ms) = request.keep_ms() {
        write!(f, " KEEP {ms}ms")?;
    }
    if let Some(ms) = request.max_wait_ms() {
        write!(f, " MAXWAIT {ms}ms")?;
    }
    if let Some(ban) = request.ban() {
        write!(f, " {ban:?}")?;
    }
    if request.wants_all() {
        write!(f, " ALL")?;
    }
    Ok(())
}
