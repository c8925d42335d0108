//! Every command: the one place that dispatch, arity, roles, `COMMAND` and help come from.

use tollgate_core::Operation::{Charge, Hit, Peek, Refund};

use super::arg_spec::Arg;
use super::arg_spec::ArgKind::{Block, Integer, Key, OneOf, Text};
use super::spec::Run::{Container, Decide, Handler, WithTable};
use super::spec::{Command, Flags, Scope, Table};
use super::{
    client, cluster, connection, flush, info, introspection, keys, limits, reservations, server,
    throttle, transaction,
};
use crate::access::Role;

// Single arguments.
const KEY: Arg = Arg::new("key", Key);
const ALGO: Arg = Arg::new("algo", Text);
const LIMIT: Arg = Arg::new("limit", Integer);
const WINDOW: Arg = Arg::new("window", Text);
const BURST: Arg = Arg::new("n", Integer).option("BURST");
const NAME: Arg = Arg::new("name", Text).option("AS");
const UNITS: Arg = Arg::new("n", Integer).option("UNITS");
const START: Arg = Arg::new("time", Text).option("START");
const AND: Arg = Arg::new(
    "limit",
    Block(&[ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, START]),
)
.option("AND")
.multiple();
const OTHER_KEY: Arg = KEY.option("KEY");
const AND_ON_ANY_KEY: Arg = Arg::new(
    "limit",
    Block(&[OTHER_KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, START]),
)
.option("AND")
.multiple();
const ID: Arg = Arg::new("id", Text);
const RESERVATION: Arg =
    Arg::new("reservation", Block(&[ID, DURATION.option("KEEP")])).option("ID");
const ALL: Arg = Arg::flag("ALL").optional();
const COST: Arg = Arg::new("n", Integer).option("COST");
const DURATION: Arg = Arg::new("duration", Text);
const MAXWAIT: Arg = DURATION.option("MAXWAIT");
const BAN: Arg = Arg::new(
    "ban",
    Block(&[
        Arg::new("strikes", Integer),
        Arg::new("within", Text),
        DURATION,
    ]),
)
.option("BAN");
const FLUSH_MODE: Arg =
    Arg::new("mode", OneOf(&[Arg::flag("ASYNC"), Arg::flag("SYNC")])).optional();
const MESSAGE: Arg = Arg::new("message", Text);
const COUNT: Arg = Arg::new("count", Integer);
const PATTERN: Arg = Arg::new("pattern", Text);
const COMMAND_NAMES: Arg = Arg::new("command", Text).optional().multiple();
const USER: Arg = Arg::new("username", Text);
const PASSWORD: Arg = Arg::new("password", Text);
const CLIENT_NAME: Arg = Arg::new("name", Text);

// Whole lists of arguments.
const HIT: &[Arg] = &[
    KEY,
    ALGO,
    LIMIT,
    WINDOW,
    BURST,
    NAME,
    UNITS,
    START,
    AND_ON_ANY_KEY,
    COST,
    MAXWAIT,
    BAN,
    RESERVATION,
    ALL,
];
const PEEK: &[Arg] = &[
    KEY,
    ALGO,
    LIMIT,
    WINDOW,
    BURST,
    NAME,
    UNITS,
    START,
    AND_ON_ANY_KEY,
    COST,
    MAXWAIT,
    ALL,
];
const CHARGE_OR_REFUND: &[Arg] = &[
    KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, START, AND, COST,
];
const TRUE_COSTS: &[Arg] = &[ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, START, AND, COST];
const SETTLE: &[Arg] = &[KEY, ID, Arg::new("costs", Block(TRUE_COSTS)).optional()];
const GETKEYS: &[Arg] = &[
    Arg::new("command", Text),
    Arg::new("arg", Text).optional().multiple(),
];
const THROTTLE: &[Arg] = &[
    KEY,
    Arg::new("max_burst", Integer),
    COUNT,
    Arg::new("period", Integer),
    Arg::new("quantity", Integer).optional(),
];
const TOP: &[Arg] = &[COUNT.optional(), Arg::flag("DENIED").optional()];
const CLOCK: &[Arg] = &[Arg::new("unix_ms", Integer).option("SET")];
const SCAN: &[Arg] = &[
    Arg::new("cursor", Integer),
    PATTERN.option("MATCH"),
    COUNT.option("COUNT"),
    Arg::new("type", Text).option("TYPE"),
];
const INFO: &[Arg] = &[Arg::new("section", Text).optional().multiple()];
const SETINFO: &[Arg] = &[Arg::new("attribute", Text), Arg::new("value", Text)];
const PEER: &[Arg] = &[
    Arg::new("version", Integer),
    Arg::new("cluster", Text),
    Arg::new("from", Integer),
    Arg::new("to", Integer),
];
const HELLO: &[Arg] = &[
    Arg::new("protover", Integer).optional(),
    Arg::new("auth", Block(&[USER, PASSWORD])).option("AUTH"),
    CLIENT_NAME.option("SETNAME"),
];

const WRITE: Flags = Flags::WRITE;
const READ: Flags = Flags::READ;
const EVERY_KEY: Flags = Flags::EVERY_KEY;
const NEEDS_TOPOLOGY: Flags = Flags::NEEDS_TOPOLOGY;
const NO_AUTH: Flags = Flags::NO_AUTH;
const NO_MULTI: Flags = Flags::NO_MULTI;
const UNQUEUED: Flags = Flags::UNQUEUED;

/// It is searched in order, so the busiest commands come first.
#[rustfmt::skip]
pub(super) static COMMANDS: Table = &[
    Command::new("rl.hit", Role::Decide, HIT, Decide(Hit),
        "Counts a request if every limit has room for it.").with(WRITE),
    Command::new("rl.peek", Role::Read, PEEK, Decide(Peek),
        "Says what RL.HIT would, and changes nothing.").with(READ),
    Command::new("rl.charge", Role::Decide, CHARGE_OR_REFUND, Decide(Charge),
        "Records usage that has happened, even past the limit.").with(WRITE),
    Command::new("rl.refund", Role::Decide, CHARGE_OR_REFUND, Decide(Refund),
        "Gives back the newest usage.").with(WRITE),
    Command::new("rl.settle", Role::Decide, SETTLE, Handler(reservations::settle),
        "Ends a reservation, and gives the limits that it names their true cost.").with(WRITE),
    Command::new("rl.cancel", Role::Decide, &[KEY, ID], Handler(reservations::cancel),
        "Ends a reservation, and gives everything back.").with(WRITE),
    Command::new("rl.renew", Role::Decide, &[KEY, ID, DURATION], Handler(reservations::renew),
        "Makes a reservation lapse that long from now.").with(WRITE),
    Command::new("cl.throttle", Role::Decide, THROTTLE, Handler(throttle::throttle),
        "Hits a token bucket as redis-cell does.").with(WRITE),
    Command::new("ping", Role::Read, &[MESSAGE.optional()], Handler(connection::ping),
        "Answers PONG, or the message."),
    Command::new("multi", Role::Read, &[], Handler(transaction::multi),
        "Starts a transaction.").with(UNQUEUED),
    Command::new("exec", Role::Read, &[], WithTable(transaction::exec),
        "Runs the queued commands as one atomic step.").with(UNQUEUED).scope(Scope::Transaction),
    Command::new("discard", Role::Read, &[], Handler(transaction::discard),
        "Drops the queued commands.").with(UNQUEUED),

    Command::new("rl.ban", Role::Admin, &[KEY, DURATION], Handler(limits::ban),
        "Bans a key, and gives the ms of ban left.").with(WRITE),
    Command::new("rl.unban", Role::Admin, &[KEY], Handler(limits::unban),
        "Lifts a ban and forgets strikes.").with(WRITE),
    Command::new("rl.inspect", Role::Read, &[KEY], Handler(limits::inspect),
        "Shows a key's counters, ban and reservations.").with(READ),
    Command::new("rl.reset", Role::Admin, &[KEY, NAME], Handler(limits::reset),
        "Removes a key's counters; its ban stays.").with(WRITE),
    Command::new("rl.top", Role::Read, TOP, Handler(limits::top),
        "Lists the last minute's hottest keys, with hits a second.").with(READ).scope(Scope::Top),
    Command::new("rl.clock", Role::Read, CLOCK, Handler(limits::clock),
        "Gives the time in ms, or moves a manual clock forward."),
    Command::new("rl.help", Role::Read, &[], WithTable(limits::help),
        "Shows the grammar of the RL commands."),

    Command::new("del", Role::Admin, &[KEY.multiple()], Handler(keys::del),
        "Removes keys, with their bans.").with(WRITE),
    Command::new("unlink", Role::Admin, &[KEY.multiple()], Handler(keys::del),
        "Removes keys, as DEL does.").with(WRITE),
    Command::new("exists", Role::Read, &[KEY.multiple()], Handler(keys::exists),
        "Counts the keys that exist.").with(READ),
    Command::new("ttl", Role::Read, &[KEY], Handler(keys::ttl),
        "Gives the seconds until a key is gone.").with(READ),
    Command::new("pttl", Role::Read, &[KEY], Handler(keys::pttl),
        "Gives the milliseconds until a key is gone.").with(READ),
    Command::new("type", Role::Read, &[KEY], Handler(keys::type_of),
        "Answers ratelimit, or none.").with(READ),
    Command::new("scan", Role::Read, SCAN, Handler(keys::scan),
        "Lists keys, a part at a time.").with(READ).with(EVERY_KEY).scope(Scope::Scan),
    Command::new("dbsize", Role::Read, &[], Handler(keys::dbsize),
        "Counts the keys.").with(READ).with(EVERY_KEY).scope(Scope::KeyCount),
    Command::new("flushall", Role::Admin, &[FLUSH_MODE], Handler(flush::flush),
        "Removes every key.").with(WRITE).with(EVERY_KEY).scope(Scope::EveryNode),
    Command::new("flushdb", Role::Admin, &[FLUSH_MODE], Handler(flush::flush),
        "Removes every key.").with(WRITE).with(EVERY_KEY).scope(Scope::EveryNode),

    Command::new("hello", Role::Read, HELLO, Handler(connection::hello),
        "Chooses RESP2 or RESP3.").with(NO_AUTH).with(NO_MULTI),
    Command::new("auth", Role::Read, &[USER.optional(), PASSWORD], Handler(connection::auth),
        "Gives the password.").with(NO_AUTH),
    Command::new("echo", Role::Read, &[MESSAGE], Handler(connection::echo),
        "Answers with the message."),
    Command::new("select", Role::Read, &[Arg::new("index", Integer)], Handler(connection::select),
        "Accepts database 0, the only one."),
    Command::new("reset", Role::Read, &[], Handler(connection::reset),
        "Makes the connection as new.").with(NO_AUTH).with(UNQUEUED),
    Command::new("quit", Role::Read, &[], Handler(connection::quit),
        "Closes the connection.").with(NO_AUTH).with(UNQUEUED),
    Command::new("readonly", Role::Read, &[], Handler(connection::accept),
        "Accepted for cluster clients; does nothing."),
    Command::new("readwrite", Role::Read, &[], Handler(connection::accept),
        "Accepted for cluster clients; does nothing."),
    Command::new("asking", Role::Read, &[], Handler(connection::accept),
        "Accepted for cluster clients; does nothing."),
    Command::new("client", Role::Read, &[], Container,
        "Names and lists connections.").with_subcommands(&[
        Command::new("client|setname", Role::Read, &[CLIENT_NAME], Handler(client::set_name),
            "Names this connection."),
        Command::new("client|getname", Role::Read, &[], Handler(client::get_name),
            "Gives this connection's name."),
        Command::new("client|setinfo", Role::Read, SETINFO, Handler(client::set_info),
            "Notes the client library's name or version."),
        Command::new("client|id", Role::Read, &[], Handler(client::id),
            "Gives this connection's number."),
        Command::new("client|info", Role::Read, &[], Handler(client::info),
            "Describes this connection."),
        Command::new("client|list", Role::Read, &[], Handler(client::list),
            "Describes every connection."),
    ]),

    Command::new("info", Role::Read, INFO, Handler(info::info),
        "Describes the node.").with(EVERY_KEY),
    Command::new("time", Role::Read, &[], Handler(server::time),
        "Gives the node's time in seconds and microseconds."),
    Command::new("save", Role::Admin, &[], Handler(server::save),
        "Writes a snapshot, while hits go on.").with(NO_MULTI),
    Command::new("config", Role::Read, &[], Container, "Reads settings.").with_subcommands(&[
        Command::new("config|get", Role::Read, &[PATTERN.multiple()], Handler(server::config_get),
            "Gives the settings that match."),
    ]),
    Command::new("command", Role::Read, &[], WithTable(introspection::info),
        "Describes every command.").with_subcommands(&[
        Command::new("command|count", Role::Read, &[], WithTable(introspection::count),
            "Counts the commands."),
        Command::new("command|list", Role::Read, &[], WithTable(introspection::list),
            "Names the commands."),
        Command::new("command|info", Role::Read, &[COMMAND_NAMES], WithTable(introspection::info),
            "Gives commands' arity and key positions."),
        Command::new("command|docs", Role::Read, &[COMMAND_NAMES], WithTable(introspection::docs),
            "Gives commands' summaries and arguments."),
        Command::new("command|getkeys", Role::Read, GETKEYS, WithTable(introspection::get_keys),
            "Gives the keys among a command's arguments."),
    ]),
    Command::new("rl.peer", Role::Admin, PEER, Handler(cluster::peer),
        "Opens a link between the nodes of a cluster.").with(NO_MULTI).scope(Scope::MainPort),
    Command::new("cluster", Role::Read, &[], Container,
        "Says which node has which slots.").with_subcommands(&[
        Command::new("cluster|slots", Role::Read, &[], Handler(cluster::slots),
            "Lists ranges of slots, with their nodes.").with(NEEDS_TOPOLOGY).scope(Scope::MainPort),
        Command::new("cluster|shards", Role::Read, &[], Handler(cluster::shards),
            "Lists nodes, with their slots.").with(NEEDS_TOPOLOGY).scope(Scope::MainPort),
        Command::new("cluster|nodes", Role::Read, &[], Handler(cluster::nodes),
            "Lists nodes, with their slots, as text.").with(NEEDS_TOPOLOGY).scope(Scope::MainPort),
        Command::new("cluster|info", Role::Read, &[], Handler(cluster::info),
            "Describes the cluster.").with(NEEDS_TOPOLOGY).scope(Scope::MainPort),
        Command::new("cluster|myid", Role::Read, &[], Handler(cluster::my_id),
            "Gives this node's id.").with(NEEDS_TOPOLOGY).scope(Scope::MainPort),
        Command::new("cluster|keyslot", Role::Read, &[Arg::new("key", Text)],
            Handler(cluster::key_slot),
            "Gives a key's slot.").with(NEEDS_TOPOLOGY).scope(Scope::MainPort),
    ]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_cannot_write_and_the_fast_path_gives_no_more_than_the_table() {
        for command in COMMANDS {
            if command.flags.has(WRITE) {
                assert!(command.role >= Role::Decide, "{}", command.name);
            }
            if matches!(command.run, Decide(_)) {
                assert!(command.role <= Role::Decide, "{}", command.name);
            }
        }
    }
}
