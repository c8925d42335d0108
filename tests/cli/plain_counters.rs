//! Plain counters: what time does to them, and where they differ from Redis.
//!
//! `scripts/interop` compares the rest of their replies with those of a real Redis.

use std::thread;

use crate::support::{assert_contains, assert_starts_with, manual_node, node};

const WRITES: [&str; 14] = [
    "INCR k",
    "DECR k",
    "INCRBY k 2",
    "DECRBY k 2",
    "INCREX k EX 1",
    "SET k 1",
    "SETNX k 1",
    "SETEX k 1 1",
    "PSETEX k 1 1",
    "EXPIRE k 0",
    "PEXPIRE k 1",
    "EXPIREAT k 1",
    "PEXPIREAT k 1",
    "PERSIST k",
];
const WRONG_TYPE: &str = "-WRONGTYPE Operation against a key holding the wrong kind of value";

#[test]
fn incr_and_expire_make_a_fixed_window() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "INCR k -> 1
        TTL k -> -1
        EXPIRE k 60 NX -> 1
        @59999
        INCRBY k 4 -> 5
        EXPIRE k 60 NX -> 0
        PTTL k -> 1
        @60000
        GET k -> nil
        EXISTS k -> 0
        TYPE k -> none
        PERSIST k -> 0
        INCR k -> 1
        PTTL k -> -1",
    );
}

#[test]
fn increx_refuses_past_its_bound_until_the_window_ends() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "INCREX k BYINT 2 UBOUND 3 EX 10 ENX -> 2 2
        @4000
        INCREX k BYINT 2 UBOUND 3 EX 10 ENX -> 2 0
        INCREX k BYINT 2 UBOUND 3 EX 10 ENX SATURATE -> 3 1
        TTL k -> 6
        @10000
        INCREX k BYINT 2 UBOUND 3 EX 10 ENX -> 2 2
        TTL k -> 10",
    );
}

#[test]
fn an_expiry_that_has_passed_deletes_and_the_furthest_is_kept_exactly() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "SET k 1 -> OK
        EXPIRE k -1 -> 1
        EXISTS k -> 0
        @5000
        SET k 1 PXAT 5000 -> OK
        DBSIZE -> 0
        SET k 1 PXAT 9223372036854775807 -> OK
        PTTL k -> 9223372036854770807
        PEXPIRE k 9223372036854775807 -> -ERR invalid expire time in 'pexpire' command",
    );
}

#[test]
fn no_plain_command_can_change_limits_or_lift_a_ban() {
    let (_node, mut conn) = manual_node();
    for making in ["RL.BAN k 1h", "RL.HIT k log 5 1h"] {
        conn.pipeline(["DEL k", making]);
        let before = conn.call("RL.INSPECT k");
        for command in WRITES.into_iter().chain(["GET k"]) {
            assert_eq!(conn.call(command), WRONG_TYPE, "{command}");
        }
        conn.check("MGET k -> nil");
        assert_eq!(conn.call("RL.INSPECT k"), before);
    }
}

#[test]
fn a_plain_counter_takes_no_limits_until_it_is_gone() {
    let (_node, mut conn) = manual_node();
    conn.check("SETEX k 1 7 -> OK");
    for command in [
        "RL.HIT k token 5 1m",
        "RL.HIT other token 5 1m AND KEY k log 5 1m",
        "RL.PEEK k token 5 1m",
        "RL.CHARGE k token 5 1m",
        "RL.REFUND k token 5 1m",
        "RL.CANCEL k id",
        "RL.BAN k 1h",
        "RL.UNBAN k",
        "RL.RESET k",
        "RL.INSPECT k",
        "CL.THROTTLE k 1 1 1",
    ] {
        assert_eq!(conn.call(command), WRONG_TYPE, "{command}");
    }
    conn.check(
        "GET k -> 7
        DBSIZE -> 1
        @1000
        RL.HIT k log 5 1s -> 1 5 4 ...
        @2000
        INCR k -> 1",
    );
}

#[test]
fn the_commands_on_keys_know_both_types() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "SET plain 0 -> OK
        RL.BAN banned 1h -> 3600000
        TYPE plain -> string
        SCAN 0 COUNT 1000 TYPE STRING -> 0 [plain]
        SCAN 0 COUNT 1000 TYPE ratelimit -> 0 [banned]
        SCAN 0 COUNT 1000 TYPE list -> 0 []
        SCAN 0 COUNT 1000 TYPE string MATCH b* -> 0 []
        EXISTS plain banned plain -> 3
        DEL plain banned -> 2
        DBSIZE -> 0",
    );
}

#[test]
fn what_is_not_a_counter_is_refused_with_the_reason() {
    let (_node, mut conn) = manual_node();
    conn.check("SET k 7 -> OK");
    for value in ["x", "", "1.5", "+1", "01", "-0", "9223372036854775808"] {
        for command in ["SET k", "SETNX k", "SETEX k 9", "INCREX k BYFLOAT"] {
            let reply = conn.call(&format!("{command} {value}"));
            assert_starts_with(&reply, "-ERR ");
            assert_contains(&reply, "Tollgate stores only counters");
        }
    }
    for command in ["EVAL return 0", "EVALSHA 0a 1 k", "SCRIPT LOAD x", "SCRIPT"] {
        let reply = conn.call(command);
        assert_starts_with(&reply, "-ERR Tollgate has no Lua");
        assert_contains(&reply, "RL.HIT");
    }
    for key in [String::new(), "k".repeat(1025)] {
        assert_starts_with(&conn.call(&format!("INCR {key}")), "-ERR key must");
        assert_eq!(conn.call(&format!("MGET {key} k")), "nil 7");
    }
    assert!(conn.call(&format!("EXPIRE k 1 {}", "x".repeat(9999))).len() < 200);
    conn.check("DBSIZE -> 1");
}

#[test]
fn racing_transactions_are_atomic_and_so_is_mget() {
    const WRITERS: usize = 3;
    const ROUNDS: usize = 500;
    let node = node(&["--threads", "4"]);
    thread::scope(|scope| {
        for _ in 0..WRITERS {
            let mut conn = node.connect();
            scope.spawn(move || {
                for _ in 0..ROUNDS {
                    conn.pipeline(["MULTI", "INCR a", "INCR b", "EXEC"]);
                }
            });
        }
        let mut conn = node.connect();
        for _ in 0..ROUNDS {
            let reply = conn.call("MGET a b");
            let (a, b) = reply.split_once(' ').unwrap();
            assert_eq!(a, b);
        }
    });
    assert_eq!(node.connect().number("GET b") as usize, WRITERS * ROUNDS);
}

#[test]
fn each_role_may_do_only_its_part() {
    let users = tempfile::NamedTempFile::new().unwrap();
    let text = r#"users = [
        { name = "app", passwords = ["pw"], role = "decide", keys = ["k"] },
        { name = "reader", passwords = ["pw"], role = "read" },
    ]"#;
    std::fs::write(&users, text).unwrap();
    let node = node(&["--users", users.path().to_str().unwrap()]);
    let mut app = node.connect();
    let mut reader = node.connect();
    app.check("AUTH app pw -> OK");
    reader.check("AUTH reader pw -> OK");
    for command in WRITES {
        assert!(!app.call(command).starts_with('-'), "{command}");
        assert_starts_with(&reader.call(command), "-NOPERM");
    }
    app.check(
        "SET k 7 -> OK
        INCR foreign -> -NOPERM ...
        MGET k foreign -> -NOPERM ...
        RL.HIT k:limits log 5 1h -> 1 5 4 ...
        DEL k k:limits -> -NOPERM ...
        UNLINK k:limits -> -NOPERM ...
        EXISTS k k:limits -> 2",
    );
    reader.check(
        "GET k -> 7
        MGET k -> 7
        DEL k -> -NOPERM ...
        RL.DELPLAIN k -> -NOPERM ...",
    );
    app.check("DEL k k k:missing -> 1");
}

#[test]
fn counters_and_their_expiries_outlive_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().to_str().unwrap();
    let flags = ["--manual-clock", "--data-dir", path];
    let mut first = node(&flags);
    first.connect().check(
        "SET low -9223372036854775808 -> OK
        SET high 9223372036854775807 PXAT 9223372036854775807 -> OK
        SETEX zero 60 0 -> OK
        SETEX gone 1 5 -> OK
        @1000",
    );
    assert!(first.stop().success());
    node(&flags).connect().check(
        "MGET low high zero gone -> -9223372036854775808 9223372036854775807 0 nil
        PTTL low -> -1
        PTTL high -> 9223372036854774807
        PTTL zero -> 59000
        @60000
        EXISTS low high zero -> 2",
    );
}

#[test]
fn command_docs_describes_the_options() {
    let (_node, mut conn) = manual_node();
    let docs = conn.call("COMMAND DOCS increx");
    for part in ["group string", "token UBOUND", "token PXAT", "token ENX"] {
        assert_contains(&docs, part);
    }
}
