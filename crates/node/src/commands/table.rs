//! Every command: the one place that dispatch, arity, `COMMAND` and help come from.

use tollgate_core::Operation::{Charge, Hit, Peek, Refund};

use super::spec::Kind::{Block, Integer, Key, OneOf, Text};
use super::spec::Run::{Container, Decide, Now};
use super::spec::{Arg, Command, Flags};
use super::{cluster, connection, describe, info, keys, limits, ok, server, throttle, transaction};

const KEY: Arg = Arg::new("key", Key);
const ALGO: Arg = Arg::new("algo", Text);
const LIMIT: Arg = Arg::new("limit", Integer);
const WINDOW: Arg = Arg::new("window", Text);
const BURST: Arg = Arg::new("n", Integer).after("BURST");
const NAME: Arg = Arg::new("name", Text).after("AS");
const UNITS: Arg = Arg::new("n", Integer).after("UNITS");
const AND: Arg = Arg::new("limit", Block(&[ALGO, LIMIT, WINDOW, BURST, NAME, UNITS]))
    .after("AND")
    .multiple();
const COST: Arg = Arg::new("n", Integer).after("COST");
const DURATION: Arg = Arg::new("duration", Text);
const MAXWAIT: Arg = DURATION.after("MAXWAIT");
const BAN: Arg = Arg::new(
    "ban",
    Block(&[
        Arg::new("strikes", Integer),
        Arg::new("within", Text),
        DURATION,
    ]),
)
.after("BAN");
const FLUSH_MODE: Arg =
    Arg::new("mode", OneOf(&[Arg::flag("ASYNC"), Arg::flag("SYNC")])).optional();
const MESSAGE: Arg = Arg::new("message", Text);
const COUNT: Arg = Arg::new("count", Integer);
const PATTERN: Arg = Arg::new("pattern", Text);
const COMMAND_NAMES: Arg = Arg::new("command", Text).optional().multiple();
const USER: Arg = Arg::new("username", Text);
const PASSWORD: Arg = Arg::new("password", Text);
const CLIENT_NAME: Arg = Arg::new("name", Text);

const HIT: &[Arg] = &[
    KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, AND, COST, MAXWAIT, BAN,
];
const PEEK: &[Arg] = &[
    KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, AND, COST, MAXWAIT,
];
const SETTLE: &[Arg] = &[KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, AND, COST];
const THROTTLE: &[Arg] = &[
    KEY,
    Arg::new("max_burst", Integer),
    COUNT,
    Arg::new("period", Integer),
    Arg::new("quantity", Integer).optional(),
];
const TOP: &[Arg] = &[COUNT.optional(), Arg::flag("DENIED").optional()];
const CLOCK: &[Arg] = &[Arg::new("unix_ms", Integer).after("SET")];
const SCAN: &[Arg] = &[
    Arg::new("cursor", Integer),
    PATTERN.after("MATCH"),
    COUNT.after("COUNT"),
    Arg::new("type", Text).after("TYPE"),
];
const INFO: &[Arg] = &[Arg::new("section", Text).optional().multiple()];
const PEER: &[Arg] = &[
    Arg::new("version", Integer),
    Arg::new("cluster", Text),
    Arg::new("from", Integer),
    Arg::new("to", Integer),
];
const HELLO: &[Arg] = &[
    Arg::new("protover", Integer).optional(),
    Arg::new("auth", Block(&[USER, PASSWORD])).after("AUTH"),
    CLIENT_NAME.after("SETNAME"),
];

const WRITE: Flags = Flags::WRITE;
const READ: Flags = Flags::READ;
const EVERY_KEY: Flags = Flags::EVERY_KEY;
const NO_AUTH: Flags = Flags::NO_AUTH;
const NO_MULTI: Flags = Flags::NO_MULTI;
const UNQUEUED: Flags = Flags::UNQUEUED;

/// Searched in order, so the busiest come first.
#[rustfmt::skip]
pub(super) static COMMANDS: &[Command] = &[
    Command::new("rl.hit", HIT, Decide(Hit), "Counts a request if every limit has room for it.").with(WRITE),
    Command::new("rl.peek", PEEK, Decide(Peek), "Says what RL.HIT would, and changes nothing.").with(READ),
    Command::new("rl.charge", SETTLE, Decide(Charge), "Records usage that has happened, even past the limit.").with(WRITE),
    Command::new("rl.refund", SETTLE, Decide(Refund), "Gives back the newest usage.").with(WRITE),
    Command::new("cl.throttle", THROTTLE, Now(throttle::throttle), "Hits a token bucket as redis-cell does.").with(WRITE),
    Command::new("ping", &[MESSAGE.optional()], Now(connection::ping), "Answers PONG, or the message."),
    Command::new("multi", &[], Now(transaction::multi), "Starts a transaction.").with(UNQUEUED),
    Command::new("exec", &[], Now(transaction::exec), "Runs the queued commands as one atomic step.").with(UNQUEUED),
    Command::new("discard", &[], Now(transaction::discard), "Drops the queued commands.").with(UNQUEUED),

    Command::new("rl.ban", &[KEY, DURATION], Now(limits::ban), "Bans a key, and gives the ms of ban left.").with(WRITE),
    Command::new("rl.unban", &[KEY], Now(limits::unban), "Lifts a ban and forgets strikes.").with(WRITE),
    Command::new("rl.inspect", &[KEY], Now(limits::inspect), "Shows a key's counters and ban.").with(READ),
    Command::new("rl.reset", &[KEY, NAME], Now(limits::reset), "Removes a key's counters; its ban stays.").with(WRITE),
    Command::new("rl.top", TOP, Now(limits::top), "Lists the last minute's hottest keys, with hits a second.").with(READ),
    Command::new("rl.clock", CLOCK, Now(limits::clock), "Gives the time in ms, or moves a manual clock forward."),
    Command::new("rl.help", &[], Now(limits::help), "Shows the grammar of the RL commands."),

    Command::new("del", &[KEY.multiple()], Now(keys::del), "Removes keys, with their bans.").with(WRITE),
    Command::new("unlink", &[KEY.multiple()], Now(keys::del), "Removes keys, as DEL does.").with(WRITE),
    Command::new("exists", &[KEY.multiple()], Now(keys::exists), "Counts the keys that exist.").with(READ),
    Command::new("ttl", &[KEY], Now(keys::ttl), "Gives the seconds until a key is gone.").with(READ),
    Command::new("pttl", &[KEY], Now(keys::pttl), "Gives the milliseconds until a key is gone.").with(READ),
    Command::new("type", &[KEY], Now(keys::type_of), "Answers ratelimit, or none.").with(READ),
    Command::new("scan", SCAN, Now(keys::scan), "Lists keys, a part at a time.").with(READ).with(EVERY_KEY),
    Command::new("dbsize", &[], Now(keys::dbsize), "Counts the keys.").with(READ).with(EVERY_KEY),
    Command::new("flushall", &[FLUSH_MODE], Now(keys::flush), "Removes every key.").with(WRITE).with(EVERY_KEY),
    Command::new("flushdb", &[FLUSH_MODE], Now(keys::flush), "Removes every key.").with(WRITE).with(EVERY_KEY),

    Command::new("hello", HELLO, Now(connection::hello), "Chooses RESP2 or RESP3.").with(NO_AUTH).with(NO_MULTI),
    Command::new("auth", &[USER.optional(), PASSWORD], Now(connection::auth), "Gives the password.").with(NO_AUTH),
    Command::new("echo", &[MESSAGE], Now(connection::echo), "Answers with the message."),
    Command::new("select", &[Arg::new("index", Integer)], Now(connection::select), "Accepts database 0, the only one."),
    Command::new("reset", &[], Now(connection::reset), "Makes the connection as new.").with(NO_AUTH).with(UNQUEUED),
    Command::new("quit", &[], Now(connection::quit), "Closes the connection.").with(NO_AUTH).with(UNQUEUED),
    Command::new("readonly", &[], Now(ok), "Accepted for cluster clients; does nothing."),
    Command::new("readwrite", &[], Now(ok), "Accepted for cluster clients; does nothing."),
    Command::new("asking", &[], Now(ok), "Accepted for cluster clients; does nothing."),
    Command::new("client", &[], Container, "Names and lists connections.").containing(&[
        Command::new("client|setname", &[CLIENT_NAME], Now(connection::set_name), "Names this connection."),
        Command::new("client|getname", &[], Now(connection::get_name), "Gives this connection's name."),
        Command::new("client|setinfo", &[Arg::new("attribute", Text), Arg::new("value", Text)], Now(connection::set_info),
            "Notes the client library's name or version."),
        Command::new("client|id", &[], Now(connection::id), "Gives this connection's number."),
        Command::new("client|info", &[], Now(connection::client_info), "Describes this connection."),
        Command::new("client|list", &[], Now(connection::client_list), "Describes every connection."),
    ]),

    Command::new("info", INFO, Now(info::info), "Describes the node.").with(EVERY_KEY),
    Command::new("time", &[], Now(server::time), "Gives the node's time in seconds and microseconds."),
    Command::new("save", &[], Now(server::save), "Writes a snapshot, while hits go on.").with(NO_MULTI),
    Command::new("config", &[], Container, "Reads settings.").containing(&[
        Command::new("config|get", &[PATTERN.multiple()], Now(server::config_get), "Gives the settings that match."),
    ]),
    Command::new("command", &[], Now(describe::info), "Describes every command.").containing(&[
        Command::new("command|count", &[], Now(describe::count), "Counts the commands."),
        Command::new("command|list", &[], Now(describe::list), "Names the commands."),
        Command::new("command|info", &[COMMAND_NAMES], Now(describe::info), "Gives commands' arity and key positions."),
        Command::new("command|docs", &[COMMAND_NAMES], Now(describe::docs), "Gives commands' summaries and arguments."),
    ]),
    Command::new("rl.peer", PEER, Now(cluster::peer), "Opens a link between the nodes of a cluster.").with(NO_MULTI),
    Command::new("cluster", &[], Container, "Says which node has which slots.").containing(&[
        Command::new("cluster|slots", &[], Now(cluster::slots), "Lists ranges of slots, with their nodes."),
        Command::new("cluster|shards", &[], Now(cluster::shards), "Lists nodes, with their slots."),
        Command::new("cluster|nodes", &[], Now(cluster::nodes_text), "Lists nodes, with their slots, as text."),
        Command::new("cluster|info", &[], Now(cluster::info), "Describes the cluster."),
        Command::new("cluster|myid", &[], Now(cluster::my_id), "Gives this node's id."),
        Command::new("cluster|keyslot", &[Arg::new("key", Text)], Now(cluster::key_slot), "Gives a key's slot."),
    ]),
];
