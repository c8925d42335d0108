//! What stock Redis clients need. `scripts/interop` runs those of other languages.

use std::collections::{BTreeSet, HashMap};

use redis::{Commands, Value};
use redis_cell_rs::{Policy, Verdict};

use crate::support::{assert_contains, assert_starts_with, frame, manual_node, node};

/// The six numbers of a reply to `RL.HIT`.
type HitReply = [i64; 6];

fn connect(url: &str) -> redis::Connection {
    redis::Client::open(url).unwrap().get_connection().unwrap()
}

fn hit(key: &str, limit: &[&str]) -> redis::Cmd {
    let mut command = redis::cmd("RL.HIT");
    command.arg(key).arg(limit);
    command
}

#[test]
fn the_redis_crate_works_in_both_protocols() {
    const LIMIT: &[&str] = &["token", "2", "1m"];
    let node = node(&["--manual-clock", "--password", "pw"]);
    let address = node.address;
    for protocol in ["resp2", "resp3"] {
        let mut conn = connect(&format!("redis://:pw@{address}/0?protocol={protocol}"));
        let replies: Vec<HitReply> = redis::pipe()
            .atomic()
            .add_command(hit("k", LIMIT))
            .add_command(hit("k", LIMIT))
            .query(&mut conn)
            .unwrap();
        assert_eq!(replies, [[1, 2, 1, 0, 30_000, 1], [1, 2, 0, 0, 60_000, 1]]);
        let counters: Vec<HashMap<String, Value>> =
            redis::cmd("RL.INSPECT").arg("k").query(&mut conn).unwrap();
        assert_eq!(counters[0]["used"], Value::Int(2));

        let keys: BTreeSet<_> = (0..3000).map(|n| format!("user:{n}")).collect();
        for key in &keys {
            hit(key, LIMIT).exec(&mut conn).unwrap();
        }
        let scan = conn.scan_match("user:*").unwrap();
        let found: Vec<String> = scan.map(Result::unwrap).collect();
        assert_eq!(found.len(), 3000);
        assert_eq!(BTreeSet::from_iter(found), keys);
        redis::cmd("FLUSHDB").exec(&mut conn).unwrap();
    }
}

#[test]
fn the_redis_cell_crate_works() {
    let node = node(&["--manual-clock"]);
    let mut conn = connect(&node.url());
    let policy = Policy::from_tokens_per_minute(1).max_burst(0);
    let throttle: redis::Cmd = redis_cell_rs::Cmd::new(&"k".into(), &policy).into();

    let Verdict::Allowed(first) = throttle.query(&mut conn).unwrap() else {
        panic!("the first hit was blocked");
    };
    assert_eq!(first.remaining, 0);
    let Verdict::Blocked(second) = throttle.query(&mut conn).unwrap() else {
        panic!("the second hit was allowed");
    };
    assert_eq!(second.retry_after, 60);
}

#[test]
fn hello_switches_the_protocol_from_its_own_reply_on() {
    let (_node, mut conn) = manual_node();
    let commands = [
        "CLIENT GETNAME",
        "HELLO 3",
        "CLIENT GETNAME",
        "HELLO 4",
        "CONFIG GET databases",
        "RESET",
        "CLIENT GETNAME",
        "QUIT",
    ];
    conn.send(commands.map(frame).concat());
    let replies = conn.rest();
    // Null is `$-1` in RESP2, and `_` in RESP3. Only RESP3 has maps, which start with `%`.
    assert_starts_with(&replies, "$-1\r\n%7\r\n$6\r\nserver\r\n");
    assert_contains(&replies, "$5\r\nproto\r\n:3\r\n");
    let end = concat!(
        "_\r\n",
        "-NOPROTO unsupported protocol version\r\n",
        "%1\r\n$9\r\ndatabases\r\n$1\r\n1\r\n",
        "+RESET\r\n",
        "$-1\r\n",
        "+OK\r\n",
    );
    assert!(replies.ends_with(end), "{replies:?}");
}

#[test]
fn the_housekeeping_commands_of_redis_are_answered() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "CLIENT SETNAME api-1 -> OK
        CLIENT SETNAME a\tb -> -ERR Client names cannot...
        CLIENT GETNAME -> api-1
        CLIENT SETINFO lib-name demo -> OK
        CLIENT MAINT_NOTIFICATIONS ON -> -ERR unknown subcommand...
        CLIENT -> -ERR wrong number...
        CLIENT LIST -> id=1 addr=127.0.0.1:...
        SELECT 0 -> OK
        SELECT 1 -> -ERR DB index is out of range
        READONLY -> OK
        AUTH pw -> -ERR AUTH <password> called without...
        CONFIG GET save APPENDONLY -> save  appendonly no
        SAVE -> -ERR SAVE needs...
        @1500
        TIME -> 1 500000
        RL.HIT k log 1 1h -> 1 ...
        TYPE k -> ratelimit
        TYPE other -> none
        SCAN 0 COUNT 1000 TYPE string -> 0 []
        SCAN x -> -ERR invalid cursor
        UNLINK k -> 1
        COMMAND INFO rl.hit del nope -> [rl.hit -5 [write] 1 1 1 [] [] [] []] \
            [del -2 [write] 1 -1 1 [] [] [] []] nil",
    );
    assert_eq!(
        conn.call("INFO Keyspace"),
        "# Keyspace\r\ndb0:keys=0,expires=0,avg_ttl=0\r\n"
    );
}

#[test]
fn a_single_node_describes_itself_as_a_cluster_of_one() {
    let (node, mut conn) = manual_node();
    let address = node.address;
    let port = address.port();
    conn.check("CLUSTER KEYSLOT {user1000}.following -> 3443");
    conn.check(&format!("CLUSTER SLOTS -> [0 16383 [127.0.0.1 {port} ..."));
    let id = conn.call("CLUSTER MYID");
    assert_eq!(id.len(), 40);
    assert_eq!(
        conn.call("CLUSTER NODES"),
        format!("{id} {address}@{port} myself,master - 0 0 0 connected 0-16383\n")
    );
}

#[test]
fn the_manual_names_every_command() {
    let manual = include_str!("../../docs/commands.md");
    let (_node, mut conn) = manual_node();
    let names = conn.call("COMMAND LIST").to_uppercase();
    assert_contains(&names, "RL.HIT");
    for name in names.split(' ') {
        assert!(manual.contains(name), "docs/commands.md lacks {name}");
    }
}

#[test]
#[ignore = "scripts/interop runs it, with a cluster's node at STORE, until the key `stop` exists"]
fn the_redis_crates_cluster_client_counts_exactly() {
    let client = redis::cluster::ClusterClient::new([std::env::var("STORE").unwrap()]).unwrap();
    let mut conn = client.get_connection().unwrap();
    for round in 1.. {
        for key in 0..50 {
            let command = hit(&format!("redis-rs:{key}"), &["log", "1000000", "1h"]);
            let [_allowed, _limit, remaining, ..]: HitReply = command.query(&mut conn).unwrap();
            assert_eq!(remaining, 1_000_000 - round);
        }
        if conn.exists("stop").unwrap() {
            break;
        }
    }
}
