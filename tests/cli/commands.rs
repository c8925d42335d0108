//! The commands that inspect and delete keys, and the errors for bad arguments.

use crate::support::{assert_contains, manual_node, node};

#[test]
fn keys_can_be_inspected_reset_and_deleted() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.HIT k token 10 10s COST 3 AND fixed 5 month AS plan -> 1 5 2 0 2678400000 2
        @500
        RL.BAN k 2s -> 2000
        RL.INSPECT k -> [name  algo token window_ms 10000 used 3 reset_ms 2500] \
            [name plan algo fixed window_ms 2678400000 used 3 reset_ms 2678399500] \
            [ban_ms 2000 strikes 0 strikes_reset_ms 0]
        RL.RESET k AS other -> 0
        RL.RESET k AS plan -> 1
        PTTL k -> 2500
        TTL k -> 3
        RL.RESET k -> 1
        EXISTS k k none -> 2
        DEL k k none -> 1
        RL.INSPECT k ->
        TTL k -> -2
        PTTL k -> -2
        RL.HIT a log 1 1s -> 1 ...
        RL.HIT b log 1 1h -> 1 ...
        DBSIZE -> 2
        @1500
        EXISTS a -> 0
        DEL a -> 0
        FLUSHALL async -> OK
        DBSIZE -> 0",
    );
}

#[test]
fn a_key_exists_only_while_it_holds_something() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.PEEK k token 5 1m -> 1 5 5 0 0 1
        RL.HIT k log 5 1m COST 0 -> 1 5 5 0 0 1
        RL.HIT k fixed 5 1m COST 6 -> 0 5 5 -1 0 1
        RL.REFUND k sliding 5 1m -> 1 5 5 0 0 1
        RL.CHARGE k leaky 0 1m BURST 9 -> 0 0 0 -1 0 1
        RL.UNBAN k -> 0
        DBSIZE -> 0
        RL.HIT k sliding 5 1m -> 1 5 4 0 120000 1
        RL.REFUND k sliding 5 1m COST 9 -> 1 5 5 0 0 1
        DBSIZE -> 0",
    );
}

/// Each command, and a part of the error that it gets.
const BAD_COMMANDS: &[(&str, &str)] = &[
    ("RL.HIT k token 1", "wrong number of arguments for 'rl.hit'"),
    ("RL.HIT  token 1 1", "key must"),
    (
        "RL.HIT k bucket 1 1",
        "algo must be fixed, log, sliding, token, leaky or concurrent, not 'bucket'",
    ),
    ("RL.HIT k a\r\n+OK 1 1", "not 'a\\r\\n+OK'"),
    (
        "RL.HIT k token -1 1",
        "limit must be a whole number from 0 to 10^15, not '-1'",
    ),
    ("RL.HIT k token 1.5 1", "limit must"),
    ("RL.HIT k token 9223372036854775807 1", "limit must"),
    ("RL.HIT k token 99999999999999999999999 1", "limit must"),
    ("RL.HIT k token 1 0", "window must"),
    ("RL.HIT k token 1 401d", "window must"),
    ("RL.HIT k token 1 0.5ms", "window must"),
    ("RL.HIT k token 1 9223372036854775807", "window must"),
    (
        "RL.HIT k sliding 1 month",
        "window 'month' is for the fixed",
    ),
    ("RL.HIT k token 1 1 BURST 0", "BURST must"),
    ("RL.HIT k fixed 1 1 BURST 2", "BURST is for"),
    ("RL.HIT k token 1 1d BURST 40000", "100 years"),
    ("RL.HIT k token 1 1 BURST 2 BURST 2", "BURST is given twice"),
    (
        "RL.HIT k token 1 1 COST 1 AND log 1 1 COST 1",
        "COST is given twice",
    ),
    ("RL.HIT k token 1 1 COST 1000000000000001", "COST must"),
    ("RL.HIT k token 1 1 COST", "after COST is missing"),
    ("RL.HIT k token 1 1 UNITS x", "UNITS must"),
    (
        "RL.HIT k token 1 1 MAXWAIT 1s",
        "MAXWAIT needs a leaky limit",
    ),
    ("RL.HIT k leaky 1 1 MAXWAIT 401d", "MAXWAIT must"),
    ("RL.CHARGE k leaky 1 1 MAXWAIT 1s", "MAXWAIT is for"),
    ("RL.PEEK k token 1 1 BAN 1 1 1", "BAN is for RL.HIT only"),
    ("RL.HIT k token 1 1 BAN 0 1 1", "BAN strikes must"),
    ("RL.HIT k token 1 1 BAN 1 0 1", "BAN within must"),
    ("RL.HIT k token 1 1 BAN 1 1", "BAN duration is missing"),
    ("RL.HIT k token 1 1 AND", "algo is missing"),
    ("RL.HIT k token 1 60 AND gcra 2 1m", "same counter"),
    ("RL.HIT k token 1 1 EXTRA", "not 'EXTRA'"),
    ("RL.BAN k 0", "duration must"),
    ("RL.RESET k NAMED x", "expected AS"),
    ("RL.CLOCK SET 7258118400000", "2200"),
    ("RL.CLOCK SET", "after SET is missing"),
    ("FLUSHALL now", "ASYNC or SYNC"),
    ("LPOP k", "unknown command 'LPOP'"),
];

#[test]
fn a_bad_argument_is_named_and_changes_nothing() {
    let long_key = format!("RL.HIT {} token 1 1", "k".repeat(1025));
    let long_name = format!("RL.HIT k token 1 1 AS {}", "n".repeat(65));
    let mut seventeen_limits = "RL.HIT k fixed 1 1".to_owned();
    for window in 2..=17 {
        seventeen_limits += &format!(" AND fixed 1 {window}");
    }
    let mut cases = BAD_COMMANDS.to_vec();
    cases.push((&long_key, "key must"));
    cases.push((&long_name, "name after AS must"));
    cases.push((&seventeen_limits, "at most 16"));

    let (_node, mut conn) = manual_node();
    for (command, error) in cases {
        let reply = conn.call(command);
        assert!(reply.starts_with("-ERR "), "{command} gave {reply}");
        assert!(reply.contains(error), "{command} gave {reply}");
    }
    conn.check(
        "PING -> PONG
        DBSIZE -> 0
        RL.CLOCK -> 0",
    );
}

#[test]
fn a_manual_clock_can_only_be_set_forward() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "@5
        RL.CLOCK SET 4 -> -ERR unix_ms is in the past...
        RL.CLOCK -> 5",
    );
}

#[test]
fn the_system_clock_can_be_read_but_not_set() {
    let node = node(&[]);
    let mut conn = node.connect();
    assert_contains(&conn.call("RL.CLOCK SET 7000000000000"), "--manual-clock");
    let system_ms = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64;
    assert!(conn.number("RL.CLOCK").abs_diff(system_ms) < 60_000);
}

#[test]
fn the_manual_gives_each_grammar_as_help_does() {
    let manual = include_str!("../../docs/commands.md");
    let (_node, mut conn) = manual_node();
    // The raw reply has each line of the help on a line of its own.
    conn.send("RL.HELP\r\nQUIT\r\n");
    let help = conn.rest();
    let usages: Vec<_> = help
        .lines()
        .filter(|line| line.starts_with("RL.") && !line.contains(','))
        .collect();
    assert!(usages.len() >= 10);
    for usage in usages {
        assert!(manual.contains(usage), "docs/commands.md lacks {usage}");
    }
}

#[test]
fn top_lists_the_hottest_and_the_most_denied_keys() {
    let (_node, mut conn) = manual_node();
    let mut hits = vec!["RL.HIT hot fixed 1000 1h"; 300];
    hits.extend(["RL.HIT pest fixed 1 1h"; 41]);
    conn.pipeline(hits);
    conn.check(
        "@10000
        RL.PEEK unhit fixed 1 1h -> 1 ...
        RL.TOP -> [hot 30] [pest 5]
        RL.TOP 1 -> [hot 30]
        RL.TOP 5 denied -> [pest 4]
        RL.TOP many -> -ERR syntax error...
        @60000
        RL.TOP ->",
    );
}

#[test]
fn top_averages_denials_over_the_same_time_as_hits() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.HIT early fixed 1 1h -> 1 ...
        @20000",
    );
    conn.pipeline(["RL.HIT pest fixed 20 1h"; 100]);
    conn.check(
        "RL.TOP 1 -> [pest 5]
        RL.TOP DENIED -> [pest 4]",
    );
}
