//! Hits that name further keys with `KEY`.

use tempfile::NamedTempFile;

use crate::support::{Conn, count_allowed, manual_node, node};

const USERS: &str = r#"
[[users]]
name = "billing"
passwords = ["pw"]
role = "decide"
keys = ["billing:"]
"#;

#[test]
fn getkeys_finds_every_key_and_no_value_that_is_spelled_like_the_keyword() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "COMMAND GETKEYS RL.HIT a log 1 1s -> a
        COMMAND GETKEYS RL.HIT a log 1 1s AND KEY b log 1 1s AND fixed 1 1s and key c log 1 1s -> a b c
        COMMAND GETKEYS RL.PEEK a log 1 1s ALL AND KEY b log 1 1s -> a b
        COMMAND GETKEYS RL.HIT KEY log 1 1s AS AND ID KEY AND KEY AND log 1 1s AS KEY -> KEY AND
        COMMAND GETKEYS RL.SETTLE a x log 1 1s -> a
        COMMAND GETKEYS RL.CANCEL a x -> a
        COMMAND GETKEYS RL.RENEW a x 1s -> a",
    );
}

#[test]
fn a_users_prefixes_cover_every_key_in_repeats_and_transactions_too() {
    let users = NamedTempFile::new().unwrap();
    std::fs::write(&users, USERS).unwrap();
    let path = users.path().to_str().unwrap();
    let node = node(&["--users", path, "--password", "main", "--threads", "1"]);
    let mut root = node.connect();
    root.check(
        "AUTH main -> OK
        RL.HIT billing:1 log 9 1h AND KEY search:1 log 9 1h -> 1 9 8 ...",
    );
    node.connect().check(
        "AUTH billing pw -> OK
        # This repeats the worker's last decision.
        RL.HIT billing:1 log 9 1h AND KEY search:1 log 9 1h -> -NOPERM ...
        RL.PEEK billing:1 log 9 1h AND KEY search:1 log 9 1h -> -NOPERM ...
        RL.HIT billing:1 log 9 1h AND KEY billing:2 log 9 1h AND KEY search:1 log 9 1h -> -NOPERM ...
        RL.SETTLE search:1 x -> -NOPERM ...
        RL.CANCEL search:1 x -> -NOPERM ...
        RL.RENEW search:1 x 1s -> -NOPERM ...
        MULTI -> OK
        RL.HIT billing:1 log 9 1h AND KEY search:1 log 9 1h -> -NOPERM ...
        EXEC -> -EXECABORT ...
        RL.HIT billing:1 log 9 1h AND KEY billing:2 log 9 1h ID x -> 1 9 7 ...
        RL.RENEW billing:1 x 1m -> 1
        RL.SETTLE billing:1 x -> 1
        RL.CANCEL billing:2 x -> 1",
    );
    root.check("RL.PEEK search:1 log 9 1h -> 1 9 8 ...");
}

#[test]
fn a_pipeline_of_repeats_counts_on_every_key_in_order() {
    let (_node, mut conn) = manual_node();
    let hits = (0..200).map(|n| format!("RL.HIT user:{} log 9 1h AND KEY org log 70 1h", n % 10));
    let replies = conn.pipeline(hits);
    assert_eq!(count_allowed(&replies[..70]), 70);
    assert_eq!(count_allowed(&replies[70..]), 0);
    conn.check("RL.PEEK user:3 log 9 1h -> 1 9 2 ...");

    let hits =
        (0..200).map(|n| format!("RL.HIT team log 70 1h AND KEY member:{} log 9 1h", n % 10));
    assert_eq!(count_allowed(&conn.pipeline(hits)), 70);
    conn.check("RL.PEEK member:3 log 9 1h -> 1 9 2 ...");
}

#[test]
fn a_repeat_whose_first_key_is_its_other_key_is_refused() {
    let (_node, mut conn) = manual_node();
    let hits = ["a", "b", "c"].map(|key| format!("RL.HIT {key} log 9 1h AND KEY b log 9 1h"));
    let replies = conn.pipeline(hits);
    assert!(replies[1].starts_with("-ERR two limits"), "{replies:?}");
    conn.check("RL.PEEK b log 9 1h -> 1 9 7 ...");
}

#[test]
fn a_resend_is_told_the_longest_hold_on_any_of_its_keys() {
    let (_node, mut conn) = manual_node();
    conn.check(
        "RL.HIT a leaky 1 1s BURST 5 -> 1 5 4 0 1000 1
        RL.HIT a leaky 1 1s BURST 5 ID x -> 1 5 3 1000 2000 1
        RL.HIT b log 9 1m ID x -> 1 9 8 0 60000 1
        RL.HIT a leaky 1 1s BURST 5 AND KEY b log 9 1m ID x -> 1 5 3 1000 2000 1
        RL.HIT b log 9 1m AND KEY a leaky 1 1s BURST 5 ID x -> 1 5 3 1000 2000 2",
    );
}

/// Returns how many of 500 hits on both keys were allowed.
fn hit_both_keys(mut conn: Conn, first: &str, second: &str) -> usize {
    let hit = format!("RL.HIT {first} fixed 2000 1h AND KEY {second} fixed 2000 1h ALL");
    let replies = conn.pipeline(vec![hit; 500]);
    for reply in &replies {
        let fields: Vec<_> = reply.split(' ').collect();
        assert_eq!(fields[6..10], fields[10..14], "the two keys differ");
    }
    count_allowed(&replies)
}

#[test]
fn hits_on_two_keys_in_either_order_are_atomic() {
    let node = node(&["--threads", "4", "--manual-clock"]);
    let allowed: usize = std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for _ in 0..4 {
            threads.push(scope.spawn(|| hit_both_keys(node.connect(), "a", "b")));
            threads.push(scope.spawn(|| hit_both_keys(node.connect(), "b", "a")));
        }
        let counts = threads.into_iter().map(|thread| thread.join().unwrap());
        counts.sum()
    });
    assert_eq!(allowed, 2000);
}
