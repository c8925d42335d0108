//! The budgets of work, which keep one client from holding a node for long.

use std::collections::BTreeSet;

use crate::support::{Conn, node};

const OVER_BUDGET: &str = "-ERR not run: the transaction is over its budget of work";

/// Runs commands as one transaction, and returns the reply to `EXEC`.
fn exec(conn: &mut Conn, commands: Vec<&str>) -> String {
    let transaction = [vec!["MULTI"], commands, vec!["EXEC"]].concat();
    conn.pipeline(transaction).pop().unwrap()
}

#[test]
fn a_transaction_stops_reading_at_its_budget_and_still_writes() {
    let node = node(&["--manual-clock"]);
    let mut conn = node.connect();
    conn.pipeline((0..10_000).map(|n| format!("RL.BAN {n} 1h")));
    for read in ["SCAN 0 MATCH x COUNT 10000", "DBSIZE", "RL.TOP"] {
        let mut commands = vec![read; 2000];
        commands.push("RL.BAN last 7ms");
        let reply = exec(&mut conn, commands);
        assert!(!reply.starts_with('-'), "{read}");
        assert!(reply.matches(OVER_BUDGET).count() > 900, "{read}");
        assert!(reply.ends_with(" 7"), "{read}");
    }
    assert_eq!(exec(&mut conn, vec!["DBSIZE"]), "10001");
}

#[test]
fn hits_on_a_key_with_many_counters_use_up_a_transaction() {
    let node = node(&["--manual-clock"]);
    let mut conn = node.connect();
    conn.pipeline((0..1000).map(|n| format!("RL.HIT k fixed 9 1h AS {n:064}")));
    let reply = exec(&mut conn, vec!["RL.HIT k fixed 20000 1h"; 20_000]);
    let refused = reply.matches(OVER_BUDGET).count();
    assert!((2000..5000).contains(&refused), "{refused}");
    let expected = format!("1 20000 {} ", refused - 1);
    assert!(conn.call("RL.HIT k fixed 20000 1h").starts_with(&expected));
}

#[test]
fn a_scan_with_a_costly_pattern_takes_small_steps_and_misses_nothing() {
    let node = node(&["--manual-clock"]);
    let mut conn = node.connect();
    let key = |n: usize| format!("{}{}{n:04}", "a".repeat(1000), ["b", "c"][n % 2]);
    conn.pipeline((0..1000).map(|n| format!("RL.BAN {} 1h", key(n))));

    let pattern = format!("*a{}c*", "?".repeat(900));
    let mut cursor = "0".to_owned();
    let mut found = BTreeSet::new();
    loop {
        let reply = conn.call(&format!("SCAN {cursor} COUNT 1000 MATCH {pattern}"));
        let (next, keys) = reply.trim_end_matches(']').split_once(" [").unwrap();
        assert!(keys.split_whitespace().count() < 100);
        found.extend(keys.split_whitespace().map(str::to_owned));
        cursor = next.to_owned();
        if cursor == "0" {
            break;
        }
    }
    assert!(found == (1..1000).step_by(2).map(key).collect());
}
