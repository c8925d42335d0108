//! What stock Redis clients need. `scripts/interop` runs those of other languages.

use std::collections::{BTreeSet, HashMap};

use redis::{Commands, Value};
use redis_cell_rs::{Policy, Verdict};

use crate::support::{frame, manual_node, node};

#[test]
fn the_redis_crate_works_in_both_protocols() {
    let node = node(&["--manual-clock", "--password", "pw"]);
    for protocol in ["resp2", "resp3"] {
        let client = redis::Client::open(format!(
            "redis://:pw@{}/0?protocol={protocol}",
            node.address
        ))
        .unwrap();
        let mut conn = client.get_connection().unwrap();
        let hit = |key: &str| {
            redis::cmd("RL.HIT")
                .arg(key)
                .arg(&["token", "2", "1m"])
                .clone()
        };
        let mut pipe = redis::pipe();
        let replies: Vec<[i64; 6]> = pipe
            .atomic()
            .add_command(hit("k"))
            .add_command(hit("k"))
            .query(&mut conn)
            .unwrap();
        assert_eq!(replies, [[1, 2, 1, 0, 30_000, 1], [1, 2, 0, 0, 60_000, 1]]);
        let counters: Vec<HashMap<String, Value>> =
            redis::cmd("RL.INSPECT").arg("k").query(&mut conn).unwrap();
        assert_eq!(counters[0]["used"], Value::Int(2));

        let keys: BTreeSet<_> = (0..3000).map(|n| format!("user:{n}")).collect();
        keys.iter()
            .for_each(|key| hit(key).exec(&mut conn).unwrap());
        let found: Vec<String> = conn
            .scan_match("user:*")
            .unwrap()
            .map(Result::unwrap)
            .collect();
        assert_eq!((found.len(), BTreeSet::from_iter(found)), (3000, keys));
        redis::cmd("FLUSHDB").exec(&mut conn).unwrap();
    }
}

#[test]
fn the_redis_cell_crate_works() {
    let node = node(&["--manual-clock"]);
    let mut conn = redis::Client::open(format!("redis://{}", node.address))
        .unwrap()
        .get_connection()
        .unwrap();
    let command: redis::Cmd =
        redis_cell_rs::Cmd::new(&"k".into(), &Policy::from_tokens_per_minute(1).max_burst(0))
            .into();
    assert!(
        matches!(command.query(&mut conn).unwrap(), Verdict::Allowed(details) if details.remaining == 0)
    );
    assert!(
        matches!(command.query(&mut conn).unwrap(), Verdict::Blocked(details) if details.retry_after == 60)
    );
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
    assert!(
        replies.starts_with("$-1\r\n%7\r\n$6\r\nserver\r\n")
            && replies.contains("$5\r\nproto\r\n:3\r\n")
    );
    let end = "_\r\n-NOPROTO unsupported protocol version\r\n%1\r\n$9\r\ndatabases\r\n$1\r\n1\r\n+RESET\r\n$-1\r\n+OK\r\n";
    assert!(replies.ends_with(end), "{replies:?}");
}

#[test]
fn housekeeping_gets_plain_answers() {
    let (node, mut conn) = manual_node();
    conn.check(&format!(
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
        COMMAND INFO rl.hit del nope -> [rl.hit -5 [write] 1 1 1 [] [] [] []] [del -2 [write] 1 -1 1 [] [] [] []] nil
        CLUSTER KEYSLOT {{user1000}}.following -> 3443
        CLUSTER SLOTS -> [0 16383 [127.0.0.1 {} ...",
        node.address.port()
    ));
    let (id, address) = (conn.call("CLUSTER MYID"), node.address);
    assert_eq!(id.len(), 40);
    assert_eq!(
        conn.call("CLUSTER NODES"),
        format!(
            "{id} {address}@{} myself,master - 0 0 0 connected 0-16383\n",
            address.port()
        )
    );
    assert_eq!(
        conn.call("INFO Keyspace"),
        "# Keyspace\r\ndb0:keys=0,expires=0,avg_ttl=0\r\n"
    );
}

#[test]
fn the_manual_names_every_command() {
    for name in manual_node()
        .1
        .call("COMMAND LIST")
        .to_uppercase()
        .split(' ')
    {
        assert!(
            include_str!("../../docs/commands.md").contains(name),
            "docs/commands.md lacks {name}"
        );
    }
}

#[test]
#[ignore = "scripts/interop runs it, with a cluster's node at STORE, until the key `stop` exists"]
fn the_redis_crates_cluster_client_counts_exactly() {
    let client = redis::cluster::ClusterClient::new([std::env::var("STORE").unwrap()]).unwrap();
    let mut conn = client.get_connection().unwrap();
    for round in 1.. {
        for key in 0..50 {
            let hit = redis::cmd("RL.HIT")
                .arg(format!("redis-rs:{key}"))
                .arg(&["log", "1000000", "1h"])
                .clone();
            assert_eq!(
                hit.query::<[i64; 6]>(&mut conn).unwrap()[2],
                1_000_000 - round
            );
        }
        if conn.exists("stop").unwrap() {
            break;
        }
    }
}
