//! Every command: the one place that dispatch, arity, roles, `COMMAND` and help come from.

use tollgate_core::Operation::{Charge, Hit, Peek, Refund};

use super::arg_spec::Arg;
use super::arg_spec::ArgKind::{Integer, Text};
use super::args::{
    ANYTHING, CHARGE_OR_REFUND, CLIENT_NAME, CLOCK, COMMAND_NAMES, DECRBY, DURATION, EXPIRE,
    EXPIREAT, FLUSH_MODE, GETKEYS, HELLO, HIT, ID, INCRBY, INCREX, INFO, KEY, MESSAGE, MILLIS,
    NAME, PASSWORD, PATTERN, PEEK, PEER, PEXPIRE, PEXPIREAT, SCAN, SECONDS, SET, SETINFO, SETTLE,
    THROTTLE, TOP, USER, VALUE,
};
use super::spec::Run::{Batched, Container, Decide, Handler, WithTable};
use super::spec::{Command, Flags, Scope, Table};
use super::{
    client, cluster, connection, flush, info, introspection, keys, limits, plain, reservations,
    scan, scripting, server, throttle, transaction,
};
use crate::access::Role;

const WRITE: Flags = Flags::WRITE;
const READ: Flags = Flags::READ;
const EVERY_KEY: Flags = Flags::EVERY_KEY;
const NEEDS_TOPOLOGY: Flags = Flags::NEEDS_TOPOLOGY;
const SPARES_LIMITS: Flags = Flags::SPARES_LIMITS;
const NO_AUTH: Flags = Flags::NO_AUTH;
const NO_MULTI: Flags = Flags::NO_MULTI;
const UNQUEUED: Flags = Flags::UNQUEUED;

/// It is searched in order, so the busiest commands come first.
#[rustfmt::skip]
pub(super) static COMMANDS: Table = &[
    // Deciding, and transactions.
    Command::new("rl.hit", Role::Decide, HIT, Decide(Hit),
        "Counts a request if every limit has room for it.").with(WRITE),
    Command::new("rl.peek", Role::Read, PEEK, Decide(Peek),
        "Says what RL.HIT would, and changes nothing.").with(READ),
    Command::new("rl.charge", Role::Decide, CHARGE_OR_REFUND, Decide(Charge),
        "Records usage that has happened, even past the limit.").with(WRITE),
    Command::new("rl.refund", Role::Decide, CHARGE_OR_REFUND, Decide(Refund),
        "Gives back the newest usage.").with(WRITE),
    Command::new("rl.settle", Role::Decide, SETTLE, Batched(reservations::settle),
        "Ends a reservation, and gives the limits that it names their true cost.").with(WRITE),
    Command::new("rl.cancel", Role::Decide, &[KEY, ID], Batched(reservations::cancel),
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

    // Plain counters.
    Command::new("incr", Role::Decide, &[KEY], Handler(plain::incr),
        "Adds 1 to a plain counter.").with(WRITE).plain(),
    Command::new("incrby", Role::Decide, INCRBY, Handler(plain::incrby),
        "Adds to a plain counter.").with(WRITE).plain(),
    Command::new("increx", Role::Decide, INCREX, Handler(plain::increx),
        "Adds to a plain counter within bounds, and sets its expiry.").with(WRITE).plain(),
    Command::new("decr", Role::Decide, &[KEY], Handler(plain::decr),
        "Takes 1 from a plain counter.").with(WRITE).plain(),
    Command::new("decrby", Role::Decide, DECRBY, Handler(plain::decrby),
        "Takes from a plain counter.").with(WRITE).plain(),
    Command::new("get", Role::Read, &[KEY], Handler(plain::get),
        "Gives a plain counter's value.").with(READ).plain(),
    Command::new("mget", Role::Read, &[KEY.multiple()], Handler(plain::mget),
        "Gives the values of plain counters.").with(READ).plain(),
    Command::new("set", Role::Decide, SET, Handler(plain::set),
        "Sets a plain counter to an integer.").with(WRITE).plain(),
    Command::new("setnx", Role::Decide, &[KEY, VALUE], Handler(plain::setnx),
        "Sets a plain counter that does not exist.").with(WRITE).plain(),
    Command::new("setex", Role::Decide, &[KEY, SECONDS, VALUE], Handler(plain::setex),
        "Sets a plain counter, and the seconds that it lasts.").with(WRITE).plain(),
    Command::new("psetex", Role::Decide, &[KEY, MILLIS, VALUE], Handler(plain::psetex),
        "Sets a plain counter, and the milliseconds that it lasts.").with(WRITE).plain(),
    Command::new("expire", Role::Decide, EXPIRE, Handler(plain::expire),
        "Sets the seconds that a plain counter lasts.").with(WRITE).plain(),
    Command::new("pexpire", Role::Decide, PEXPIRE, Handler(plain::pexpire),
        "Sets the milliseconds that a plain counter lasts.").with(WRITE).plain(),
    Command::new("expireat", Role::Decide, EXPIREAT, Handler(plain::expireat),
        "Sets when a plain counter expires, in Unix seconds.").with(WRITE).plain(),
    Command::new("pexpireat", Role::Decide, PEXPIREAT, Handler(plain::pexpireat),
        "Sets when a plain counter expires, in Unix milliseconds.").with(WRITE).plain(),
    Command::new("persist", Role::Decide, &[KEY], Handler(plain::persist),
        "Removes a plain counter's expiry.").with(WRITE).plain(),

    // Bans, and looking at limits.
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

    // Keys of either type.
    Command::new("del", Role::Decide, &[KEY.multiple()], Handler(keys::del),
        "Removes keys, with their bans.").with(WRITE).with(SPARES_LIMITS),
    Command::new("unlink", Role::Decide, &[KEY.multiple()], Handler(keys::del),
        "Removes keys, as DEL does.").with(WRITE).with(SPARES_LIMITS),
    Command::new("rl.delplain", Role::Decide, &[KEY.multiple()], Handler(keys::del_plain),
        "Removes keys, unless any of them has limits or a ban.").with(WRITE),
    Command::new("exists", Role::Read, &[KEY.multiple()], Handler(keys::exists),
        "Counts the keys that exist.").with(READ),
    Command::new("ttl", Role::Read, &[KEY], Handler(keys::ttl),
        "Gives the seconds until a key is gone.").with(READ),
    Command::new("pttl", Role::Read, &[KEY], Handler(keys::pttl),
        "Gives the milliseconds until a key is gone.").with(READ),
    Command::new("type", Role::Read, &[KEY], Handler(keys::type_of),
        "Answers ratelimit, string or none.").with(READ),
    Command::new("scan", Role::Read, SCAN, Handler(scan::scan),
        "Lists keys, a part at a time.").with(READ).with(EVERY_KEY).scope(Scope::Scan),
    Command::new("dbsize", Role::Read, &[], Handler(keys::dbsize),
        "Counts the keys.").with(READ).with(EVERY_KEY).scope(Scope::KeyCount),
    Command::new("flushall", Role::Admin, &[FLUSH_MODE], Handler(flush::flush),
        "Removes every key.").with(WRITE).with(EVERY_KEY).scope(Scope::EveryNode),
    Command::new("flushdb", Role::Admin, &[FLUSH_MODE], Handler(flush::flush),
        "Removes every key.").with(WRITE).with(EVERY_KEY).scope(Scope::EveryNode),

    // The connection.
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

    // The node and the cluster.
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

    // Redis's commands that get an error with advice.
    Command::new("eval", Role::Read, ANYTHING, Handler(scripting::refuse),
        "Refused, since there is no Lua. Use RL.HIT."),
    Command::new("evalsha", Role::Read, ANYTHING, Handler(scripting::refuse),
        "Refused, since there is no Lua. Use RL.HIT."),
    Command::new("script", Role::Read, ANYTHING, Handler(scripting::refuse),
        "Refused, since there is no Lua. Use RL.HIT."),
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
            if matches!(command.run, Decide(_) | Batched(_)) {
                assert!(command.role <= Role::Decide, "{}", command.name);
            }
        }
    }
}
