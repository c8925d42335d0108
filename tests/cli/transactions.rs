//! `MULTI` and `EXEC`.

use crate::support::{Conn, assert_starts_with, manual_node, node};

/// Runs commands as one transaction, and returns the reply to `EXEC`.
fn exec<'a>(conn: &mut Conn, commands: impl IntoIterator<Item = &'a str>) -> String {
    let mut transaction = vec!["MULTI"];
    transaction.extend(commands);
    transaction.push("EXEC");
    conn.pipeline(transaction).pop().unwrap()
}

#[test]
fn a_transaction_runs_whole_or_not_at_all() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "EXEC -> -ERR EXEC without MULTI
        DISCARD -> -ERR DISCARD without MULTI
        RL.HIT k fixed 5 1s -> 1 5 4 0 1000 1
        MULTI -> OK
        RL.HIT k fixed 5 1s -> QUEUED
        MULTI -> -ERR MULTI calls can not be nested
        RL.HIT k fixed 5 never -> QUEUED
        DBSIZE -> QUEUED
        EXEC -> [1 5 3 0 1000 1] -ERR window must...
        MULTI -> OK
        RL.HIT k fixed 5 1s -> QUEUED
        RL.HIT k -> -ERR wrong number...
        DEL k -> QUEUED
        EXEC -> -EXECABORT Transaction discarded because of previous errors.
        MULTI -> OK
        FLUSHDB -> QUEUED
        DISCARD -> OK
        MULTI -> OK
        SAVE -> -ERR Command not allowed inside a transaction
        RESET -> RESET
        RL.PEEK k fixed 5 1s -> 1 5 3 0 1000 1",
    );
}

/// Hits two keys in one transaction, 300 times. If transactions are isolated, the two counters
/// always hold the same count.
fn hit_both_keys(mut conn: Conn, first_key: &str, between: &str, second_key: &str) {
    let first_hit = format!("RL.HIT {first_key} fixed 1000000 1h");
    let second_hit = format!("RL.HIT {second_key} fixed 1000000 1h");
    for _ in 0..300 {
        let reply = exec(&mut conn, [&first_hit, between, &second_hit]);
        // The reply is `[first decision] between [second decision]`.
        let (first, _) = reply.strip_prefix('[').unwrap().split_once(']').unwrap();
        let (_, second) = reply.strip_suffix(']').unwrap().rsplit_once('[').unwrap();
        assert_eq!(first, second);
    }
}

#[test]
fn transactions_on_several_keys_do_not_interleave() {
    let node = node(&["--threads", "4", "--manual-clock"]);
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| hit_both_keys(node.connect(), "a", "PING", "b"));
            scope.spawn(|| hit_both_keys(node.connect(), "b", "EXISTS b a", "a"));
            scope.spawn(|| hit_both_keys(node.connect(), "a", "INFO nothing", "b"));
        }
    });
}

#[test]
fn a_transaction_takes_200_000_hits_and_refuses_far_more() {
    const HIT: &str = "RL.HIT k fixed 200000 1s";
    let (_node, mut conn) = manual_node();
    assert_starts_with(&exec(&mut conn, vec![HIT; 500_001]), "-EXECABORT");
    assert!(exec(&mut conn, vec![HIT; 200_000]).ends_with("[1 200000 0 0 1000 1]"));
}
