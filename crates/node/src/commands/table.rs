//! Every command: the one place that dispatch, arity and help come from.

use tollgate_core::Operation::{Charge, Hit, Peek, Refund};

use super::spec::Kind::{Block, Integer, Key, OneOf, Text};
use super::spec::Run::{Decide, Now};
use super::spec::{Arg, Command};
use super::{connection, info, keys, limits};

const KEY: Arg = Arg::new("key", Key);
const ALGO: Arg = Arg::new("algo", Text);
const LIMIT: Arg = Arg::new("limit", Integer);
const WINDOW: Arg = Arg::new("window", Text);
const BURST: Arg = Arg::new("n", Integer).after("BURST");
const NAME: Arg = Arg::new("name", Text).after("AS");
const UNITS: Arg = Arg::new("n", Integer).after("UNITS");
const AND: Arg = Arg::new("limit", Block(&[ALGO, LIMIT, WINDOW, BURST, NAME, UNITS])).after("AND").multiple();
const COST: Arg = Arg::new("n", Integer).after("COST");
const DURATION: Arg = Arg::new("duration", Text);
const MAXWAIT: Arg = DURATION.after("MAXWAIT");
const BAN: Arg =
    Arg::new("ban", Block(&[Arg::new("strikes", Integer), Arg::new("within", Text), DURATION])).after("BAN");
const FLUSH_MODE: Arg = Arg::new("mode", OneOf(&[Arg::flag("ASYNC"), Arg::flag("SYNC")])).optional();
const MESSAGE: Arg = Arg::new("message", Text);

/// Searched in order, so the busiest come first.
pub(super) static COMMANDS: &[Command] = &[
    Command::new(
        "rl.hit",
        &[KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, AND, COST, MAXWAIT, BAN],
        Decide(Hit),
        "Counts a request if every limit has room for it.",
    ),
    Command::new(
        "rl.peek",
        &[KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, AND, COST, MAXWAIT],
        Decide(Peek),
        "Says what RL.HIT would, and changes nothing.",
    ),
    Command::new(
        "rl.charge",
        &[KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, AND, COST],
        Decide(Charge),
        "Records usage that has already happened, even past the limit.",
    ),
    Command::new(
        "rl.refund",
        &[KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, AND, COST],
        Decide(Refund),
        "Gives back the newest usage.",
    ),
    Command::new("ping", &[MESSAGE.optional()], Now(connection::ping), "Answers PONG, or the message."),
    Command::new("rl.ban", &[KEY, DURATION], Now(limits::ban), "Bans a key, and gives the ms of ban left."),
    Command::new("rl.unban", &[KEY], Now(limits::unban), "Lifts a ban and forgets strikes."),
    Command::new("rl.inspect", &[KEY], Now(limits::inspect), "Shows a key's counters and ban."),
    Command::new("rl.reset", &[KEY, NAME], Now(limits::reset), "Removes a key's counters; its ban stays."),
    Command::new(
        "rl.clock",
        &[Arg::new("unix_ms", Integer).after("SET")],
        Now(limits::clock),
        "Gives the node's time in ms, or moves a manual clock forward.",
    ),
    Command::new("rl.help", &[], Now(limits::help), "Shows the grammar of the RL commands."),
    Command::new("del", &[KEY.multiple()], Now(keys::del), "Removes keys, with their bans."),
    Command::new("exists", &[KEY.multiple()], Now(keys::exists), "Counts the keys that exist."),
    Command::new("ttl", &[KEY], Now(keys::ttl), "Gives the seconds until a key is gone."),
    Command::new("pttl", &[KEY], Now(keys::pttl), "Gives the milliseconds until a key is gone."),
    Command::new("dbsize", &[], Now(keys::dbsize), "Counts the keys."),
    Command::new("flushall", &[FLUSH_MODE], Now(keys::flush), "Removes every key."),
    Command::new("echo", &[MESSAGE], Now(connection::echo), "Answers with the message."),
    Command::new(
        "info",
        &[Arg::new("section", Text).optional().multiple()],
        Now(info::info),
        "Describes the node.",
    ),
];
