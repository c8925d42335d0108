//! Memory stays bounded, whatever clients do.

#![cfg(target_os = "linux")]

use std::io::Write;
use std::time::Duration;

use crate::support::{manual_node, node, wait_for};

const ALGORITHMS: [&str; 5] = ["fixed", "log", "sliding", "token", "leaky"];

#[test]
fn a_flood_of_one_off_keys_stays_under_the_cap_and_frees_nobody() {
    let node = node(&["--max-memory", "64mb", "--manual-clock", "--threads", "2"]);
    let mut conn = node.connect();
    let exhausted =
        || (0..2000).map(|n| format!("RL.HIT client:{n} {} {} 1h", ALGORITHMS[n % 5], 1 + n % 3));
    (0..3).for_each(|_| _ = conn.pipeline(exhausted()));
    conn.pipeline((0..500).map(|n| format!("RL.BAN banned:{n} 1h")));
    conn.check("RL.HIT steady fixed 100 1h COST 60 -> 1 100 40 ...");
    for batch in 0..400 {
        // A tenth of the flood is at its own limit after one hit.
        let hit = |n: usize| {
            format!(
                "RL.HIT flood:{batch}:{n} {} {} 1h",
                ALGORITHMS[batch % 5],
                if n < 1000 { 1 } else { 100 }
            )
        };
        assert!(
            conn.pipeline((0..10_000).map(hit))
                .iter()
                .all(|reply| reply.starts_with("1 "))
        );
    }
    assert!(node.peak_mib() < 96, "{} MiB", node.peak_mib());
    assert_eq!(
        conn.info("evicted_keys") + conn.call("DBSIZE").parse::<u64>().unwrap(),
        4_002_501
    );
    let banned = (0..500).map(|n| format!("RL.HIT banned:{n} fixed 9 1h"));
    assert!(
        conn.pipeline(exhausted().chain(banned))
            .iter()
            .all(|reply| reply.starts_with("0 "))
    );
    conn.check("RL.PEEK steady fixed 100 1h -> 1 100 40 ...");
    wait_for("evictions to be logged", || {
        node.log().contains("evicted at --max-memory")
    });
}

#[test]
fn long_logs_count_toward_the_cap() {
    let node = node(&["--max-memory", "1mb", "--manual-clock"]);
    let mut conn = node.connect();
    conn.check("RL.BAN banned 1h -> 3600000");
    (0..40)
        .for_each(|n| _ = conn.pipeline(vec![format!("RL.HIT log:{n} log 99999 1h COST 2"); 5000]));
    assert!(conn.info("used_memory_dataset") <= 1 << 20 && conn.info("evicted_keys") > 20);
    conn.check("PTTL banned -> 3600000");
}

#[test]
fn clients_that_never_read_are_held_to_the_limit_and_others_are_served() {
    let (node, mut conn) = manual_node();
    let greedy: Vec<_> = (0..12).map(|_| node.connect()).collect();
    for mut stream in greedy.iter().map(|conn| conn.0.get_ref()) {
        stream
            .set_write_timeout(Some(Duration::from_millis(100)))
            .unwrap();
        let _ = stream.write_all("RL.HELP\r\n".repeat(100_000).as_bytes());
    }
    wait_for("the buffers to fill", || {
        conn.info("mem_clients_normal") > 128 << 20
    });
    conn.check("RL.HIT k fixed 1 1s -> 1 1 0 0 1000 1");
    assert!(
        conn.info("mem_clients_normal") < 130 << 20 && node.peak_mib() < 170,
        "{} MiB",
        node.peak_mib()
    );
    drop(greedy);
    wait_for("the buffers to be freed", || {
        conn.info("mem_clients_normal") == 0
    });
}

#[test]
fn unfinished_requests_are_held_to_the_limit() {
    let (node, mut conn) = manual_node();
    let unfinished = format!(
        "*9\r\n{}",
        format!("$1000000\r\n{}\r\n", "x".repeat(1_000_000)).repeat(4)
    );
    let slow: Vec<_> = (0..60).map(|_| node.connect()).collect();
    slow.iter()
        .for_each(|conn| _ = conn.0.get_ref().write_all(unfinished.as_bytes()));
    wait_for("the excess to be refused", || {
        conn.info("connected_clients") <= 35
    });
    conn.check("RL.HIT k fixed 1 1s -> 1 1 0 0 1000 1");
    assert!(conn.info("mem_clients_normal") < 130 << 20);
}
