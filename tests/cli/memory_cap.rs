//! The cap holds whatever kind of state fills it, and eviction keeps what is worth most.

#![cfg(target_os = "linux")]

use crate::support::{Conn, count_allowed, node};

const CAP_MIB: u64 = 16;
/// What a node may hold beyond its cap and what it held when it started: buffers, and a shard that
/// is being compacted.
const OVERHEAD_MIB: u64 = 8;

/// Sends batches of hits until the node has evicted so many more keys.
fn fill_until_evicted(conn: &mut Conn, keys: u64, hit: impl Fn(u64) -> String) {
    let goal = conn.info("evicted_keys") + keys;
    let mut sent = 0;
    while conn.info("evicted_keys") < goal {
        let replies = conn.pipeline((sent..sent + 10_000).map(&hit));
        assert_eq!(count_allowed(&replies), 10_000);
        sent += 10_000;
    }
}

/// Fills a node with large keys, and then with small ones that push them out.
fn check_cap_holds_after(large_hit: impl Fn(u64) -> String) {
    let node = node(&[
        "--max-memory",
        &format!("{CAP_MIB}mb"),
        "--manual-clock",
        "--threads",
        "1",
    ]);
    let mut conn = node.connect();
    let idle_mib = node.peak_mib();
    fill_until_evicted(&mut conn, 1, large_hit);
    let large_keys = conn.number("DBSIZE");
    // These are at their limit for long, so they outrank the large keys. Their names are long, so
    // that few are needed.
    let small_hit = |n| format!("RL.HIT {n:0200} fixed 1 400d");
    fill_until_evicted(&mut conn, large_keys + 10_000, small_hit);

    let grown_mib = node.peak_mib() - idle_mib;
    assert!(grown_mib < CAP_MIB + OVERHEAD_MIB, "{grown_mib} MiB");
    let small_keys = conn.number("DBSIZE");
    assert!(small_keys * 300 > CAP_MIB << 20, "{small_keys} keys");
}

#[test]
fn the_memory_of_evicted_logs_is_not_held_beside_the_cap() {
    // Sixteen logs of 50 entries on each key.
    let logs: Vec<_> = (1..=16).map(|hours| format!("log 9999 {hours}h")).collect();
    let logs = logs.join(" AND ");
    check_cap_holds_after(|n| format!("RL.HIT large:{} {logs} COST 2", n / 50));
}

#[test]
fn the_memory_of_evicted_reservations_is_not_held_beside_the_cap() {
    check_cap_holds_after(|n| format!("RL.HIT large:{} concurrent 9999 1m ID {n:064}", n / 50));
}

#[test]
fn a_flood_of_short_limits_evicts_no_monthly_quota() {
    let node = node(&["--max-memory", "8mb", "--manual-clock"]);
    let mut conn = node.connect();
    conn.pipeline((0..100).map(|n| format!("RL.HIT quota:{n} fixed 1000 month COST 150")));
    // Each of these uses a greater share of its limit than a quota does.
    fill_until_evicted(&mut conn, 200_000, |n| {
        format!("RL.HIT flood:{n} log 5 15m")
    });
    for n in 0..100 {
        conn.check(&format!(
            "RL.PEEK quota:{n} fixed 1000 month -> 1 1000 850 ..."
        ));
    }
}
