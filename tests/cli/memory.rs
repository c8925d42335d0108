//! A node's memory stays bounded, whatever clients do.

#![cfg(target_os = "linux")]

use std::io::Write;
use std::time::Duration;

use crate::support::{
    ALGORITHMS, Conn, assert_starts_with, count_allowed, manual_node, node, wait_for,
};

const MIB: u64 = 1 << 20;

/// Hits 10,000 new keys once each. That exhausts the limit of a tenth of them.
fn send_flood_batch(conn: &mut Conn, batch: usize) {
    let algo = ALGORITHMS[batch % ALGORITHMS.len()];
    let mut hits = Vec::new();
    for n in 0..10_000 {
        let limit = if n < 1000 { 1 } else { 100 };
        hits.push(format!("RL.HIT flood:{batch}:{n} {algo} {limit} 1h"));
    }
    assert_eq!(count_allowed(&conn.pipeline(hits)), 10_000);
}

#[test]
fn a_flood_of_one_off_keys_stays_under_the_cap_and_evicts_no_limited_client() {
    let node = node(&["--max-memory", "64mb", "--manual-clock", "--threads", "2"]);
    let mut conn = node.connect();
    let mut client_hits = Vec::new();
    for n in 0..2000 {
        let algo = ALGORITHMS[n % ALGORITHMS.len()];
        let limit = 1 + n % 3;
        client_hits.push(format!("RL.HIT client:{n} {algo} {limit} 1h"));
    }
    // Three rounds exhaust every client's limit.
    for _ in 0..3 {
        conn.pipeline(&client_hits);
    }
    conn.pipeline((0..500).map(|n| format!("RL.BAN banned:{n} 1h")));
    conn.check("RL.HIT steady fixed 100 1h COST 60 -> 1 100 40 ...");

    for batch in 0..400 {
        send_flood_batch(&mut conn, batch);
    }
    assert!(node.peak_mib() < 96, "{} MiB", node.peak_mib());
    let keys_created = conn.info("evicted_keys") + conn.number("DBSIZE");
    assert_eq!(keys_created, 2000 + 500 + 1 + 400 * 10_000);

    let banned_hits = (0..500).map(|n| format!("RL.HIT banned:{n} fixed 9 1h"));
    for reply in conn.pipeline(client_hits.into_iter().chain(banned_hits)) {
        assert_starts_with(&reply, "0 ");
    }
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
    for n in 0..40 {
        conn.pipeline(vec![format!("RL.HIT log:{n} log 99999 1h COST 2"); 5000]);
    }
    assert!(conn.info("used_memory_dataset") <= MIB);
    assert!(conn.info("evicted_keys") > 20);
    conn.check("PTTL banned -> 3600000");
}

#[test]
fn clients_that_never_read_are_held_to_the_limit_and_others_are_served() {
    let (node, mut conn) = manual_node();
    let never_reading: Vec<_> = (0..12).map(|_| node.connect()).collect();
    let requests = "RL.HELP\r\n".repeat(100_000);
    for mut socket in never_reading.iter().map(Conn::socket) {
        // The write blocks, and then times out, once the node stops reading.
        let timeout = Duration::from_millis(100);
        socket.set_write_timeout(Some(timeout)).unwrap();
        let _ = socket.write_all(requests.as_bytes());
    }
    wait_for("the buffers to fill", || {
        conn.info("mem_clients_normal") > 100 * MIB
    });
    conn.check("RL.HIT k fixed 1 1s -> 1 1 0 0 1000 1");
    assert!(conn.info("mem_clients_normal") < 130 * MIB);
    assert!(node.peak_mib() < 170, "{} MiB", node.peak_mib());

    drop(never_reading);
    wait_for("the buffers to be freed", || {
        conn.info("mem_clients_normal") == 0
    });
}

#[test]
fn unfinished_requests_are_held_to_the_limit() {
    let (node, mut conn) = manual_node();
    let argument = format!("$1000000\r\n{}\r\n", "x".repeat(1_000_000));
    let four_of_nine_arguments = format!("*9\r\n{}", argument.repeat(4));
    let stalled: Vec<_> = (0..60).map(|_| node.connect()).collect();
    for mut socket in stalled.iter().map(Conn::socket) {
        // The write fails if the node has already closed this connection.
        let _ = socket.write_all(four_of_nine_arguments.as_bytes());
    }
    wait_for("the excess to be refused", || {
        conn.info("connected_clients") <= 35
    });
    conn.check("RL.HIT k fixed 1 1s -> 1 1 0 0 1000 1");
    assert!(conn.info("mem_clients_normal") < 130 * MIB);
}
