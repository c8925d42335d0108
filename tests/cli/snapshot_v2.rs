//! Reservations, places, billing periods and plain counters outlive a restart.

use std::fs;
use std::path::PathBuf;

use tempfile::{TempDir, tempdir};

use crate::support::{ALGORITHMS, Conn, Process, count_allowed, manual_node, node};

/// The state that `fill` makes, in the second format.
const V2_SNAPSHOT: &[u8] = include_bytes!("../data/v2.snapshot");
const V1_HEADER: &[u8] = b"TOLLGATE\x01\0\0\0";
const V2_HEADER: &[u8] = b"TOLLGATE\x02\0\0\0";

fn start(dir: &TempDir) -> Process {
    node(&["--data-dir", dir.path().to_str().unwrap(), "--manual-clock"])
}

fn snapshot_path(dir: &TempDir) -> PathBuf {
    dir.path().join("tollgate.snapshot")
}

/// Creates every kind of state that the first format cannot hold, and leaves the clock at 70 s.
fn fill(conn: &mut Conn) {
    conn.check(
        "@50000
        RL.HIT k fixed 20 1m AND log 20 1m AND sliding 20 1m AND token 20 10m AND leaky 20 10m COST 4 ID early KEEP 1h -> 1 ...
        RL.HIT places concurrent 3 30s ID one -> 1 3 2 0 30000 1
        @70000
        RL.HIT k fixed 20 1m AND log 20 1m AND sliding 20 1m AND token 20 10m AND leaky 20 10m COST 2 -> 1 ...
        RL.HIT k fixed 20 1m AND log 20 1m AND sliding 20 1m AND token 20 10m AND leaky 20 10m COST 3 ID late -> 1 ...
        RL.HIT places concurrent 3 30s COST 2 AND concurrent 9 1s AS named ID two -> 1 3 0 0 30000 1
        RL.RENEW places one 20s -> 1
        RL.HIT reset log 5 1m ID left -> 1 ...
        RL.RESET reset -> 1
        RL.HIT periods fixed 5 1m START first AND fixed 5 year AND fixed 5 month START 2026-01-20 -> 1 ...
        RL.HIT periods fixed 5 1d START 2026-01-01T00:00[America/New_York] -> 1 ...
        SET lasting -9223372036854775808 -> OK
        SET expiring 42 PX 25000 -> OK",
    );
}

/// Checks the state from `fill`.
fn check_state(conn: &mut Conn) {
    conn.check(
        "RL.CLOCK -> 70000
        DBSIZE -> 6
        RL.HIT places concurrent 3 30s ID three -> 0 3 0 20000 30000 1
        RL.HIT places concurrent 3 30s ID one -> 1 3 0 0 30000 1
        RL.PEEK places concurrent 9 1s AS named -> 1 9 7 0 30000 1
        RL.SETTLE places two -> 1
        RL.INSPECT places -> [name  algo concurrent window_ms 0 used 1 reset_ms 20000] [reservations 1]

        RL.HIT k leaky 20 10m ID late -> 1 20 11 160000 250000 1
        RL.CANCEL k early -> 1
        RL.PEEK k fixed 20 1m -> 1 20 15 0 50000 1
        RL.PEEK k log 20 1m -> 1 20 15 0 60000 1
        RL.PEEK k sliding 20 1m -> 1 20 15 0 110000 1
        RL.PEEK k token 20 10m -> 1 20 15 0 150000 1
        RL.CANCEL k late -> 1

        RL.INSPECT reset -> [reservations 1]
        RL.PEEK periods fixed 5 1m -> 1 5 4 0 60000 1
        RL.PEEK periods fixed 5 1d -> 1 5 4 0 17930000 1
        RL.PEEK periods fixed 5 month -> 1 5 4 0 1641530000 1
        RL.PEEK periods fixed 5 year -> 1 5 4 0 31535930000 1
        MGET lasting expiring -> -9223372036854775808 42
        PTTL lasting -> -1
        PTTL expiring -> 25000",
    );
    for algo in ALGORITHMS {
        let window = if matches!(algo, "token" | "leaky") {
            "10m"
        } else {
            "1m"
        };
        conn.check(&format!("RL.PEEK k {algo} 20 {window} -> 1 20 18 ..."));
    }
    conn.check(
        "@90000
        EXISTS places -> 0",
    );
}

#[test]
fn the_state_is_as_expected_with_no_restart() {
    let (_node, mut conn) = manual_node();
    fill(&mut conn);
    check_state(&mut conn);
}

#[test]
fn places_and_ids_outlive_a_restart() {
    let dir = tempdir().unwrap();
    let mut node = start(&dir);
    fill(&mut node.connect());
    assert!(node.stop().success());
    assert!(
        fs::read(snapshot_path(&dir))
            .unwrap()
            .starts_with(V2_HEADER)
    );
    check_state(&mut start(&dir).connect());
}

#[test]
fn a_version_2_snapshot_opens_with_all_its_data() {
    assert!(V2_SNAPSHOT.starts_with(V2_HEADER));
    let dir = tempdir().unwrap();
    fs::write(snapshot_path(&dir), V2_SNAPSHOT).unwrap();
    check_state(&mut start(&dir).connect());
}

#[test]
fn a_snapshot_has_version_1_again_once_the_reservations_have_ended() {
    let dir = tempdir().unwrap();
    let node = start(&dir);
    node.connect().check(
        "RL.HIT k log 5 1m AND token 5 1d AND concurrent 1 1h ID x -> 1 ...
        RL.SETTLE k x -> 1
        # A log that a reservation has joined needs version 2 until it is empty.
        @60000
        EXISTS k -> 1
        SAVE -> OK",
    );
    assert!(
        fs::read(snapshot_path(&dir))
            .unwrap()
            .starts_with(V1_HEADER)
    );
}

/// A store interns 4,096 limits, and keeps any further ones in their records.
#[test]
fn ten_thousand_distinct_limits_are_kept_apart_and_outlive_a_restart() {
    let command = |verb: &str, n: usize| {
        let algo = ALGORITHMS[n % ALGORITHMS.len()];
        let name = ["", " AS shared", &format!(" AS name{n}")][n % 3].to_owned();
        format!(
            "{verb} key:{} {algo} {} {}h{name}",
            n % 3000,
            10 + n,
            1 + n % 9001
        )
    };
    let dir = tempdir().unwrap();
    let mut node = start(&dir);
    let mut conn = node.connect();
    for options in ["COST 2", "COST 3 ID"] {
        let hits = (0..10_000)
            .map(|n| command("RL.HIT", n) + " " + &options.replace("ID", &format!("ID {n}")));
        assert_eq!(count_allowed(&conn.pipeline(hits)), 10_000);
    }
    assert!(node.stop().success());

    let node = start(&dir);
    let mut conn = node.connect();
    conn.pipeline(
        (0..10_000)
            .step_by(2)
            .map(|n| format!("RL.CANCEL key:{} {n}", n % 3000)),
    );
    let replies = conn.pipeline((0..10_000).map(|n| command("RL.PEEK", n)));
    for (n, reply) in replies.iter().enumerate() {
        let used = [2, 5][n % 2];
        let expected = format!("1 {} {} ", 10 + n, 10 + n - used);
        assert!(reply.starts_with(&expected), "limit {n} gave {reply}");
    }
}
