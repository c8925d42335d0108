//! Usage outlives a restart, and a damaged snapshot is never trusted or overwritten.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::{
    ALGORITHMS, Conn, Process, assert_contains, failure, node, tollgate_with_ulimit, wait_for,
};

/// The state that `fill` makes, in the first format.
const V1_SNAPSHOT: &[u8] = include_bytes!("../data/v1.snapshot");
const DAY_MS: u64 = 86_400_000;

struct DataDir(TempDir);

impl DataDir {
    fn new() -> DataDir {
        DataDir(tempfile::tempdir().unwrap())
    }

    fn with_snapshot(bytes: &[u8]) -> DataDir {
        let dir = DataDir::new();
        fs::write(dir.snapshot(), bytes).unwrap();
        dir
    }

    fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    fn snapshot(&self) -> PathBuf {
        self.0.path().join("tollgate.snapshot")
    }

    fn start_with_manual_clock(&self) -> Process {
        node(&["--data-dir", self.path(), "--manual-clock"])
    }

    fn start_with_system_clock(&self) -> Process {
        node(&["--data-dir", self.path()])
    }

    #[track_caller]
    fn failure_to_start(&self) -> String {
        failure(&["serve", "--port", "0", "--data-dir", self.path()])
    }
}

/// Creates every kind of state, and leaves the clock at 90 s.
fn fill(conn: &mut Conn) {
    for (ms, cost) in [(40_000, 1), (50_000, 3), (70_001, 1), (90_000, 2)] {
        conn.check(&format!("@{ms}"));
        conn.pipeline(ALGORITHMS.map(|algo| format!("RL.HIT k {algo} 7 1m COST {cost}")));
    }
    conn.check(
        "RL.CHARGE big token 999999999999999 400d AS named \
            AND fixed 5 month COST 1000000000000000 -> 0 ...
        RL.BAN banned 1h -> 3600000
        RL.HIT struck fixed 0 1s BAN 2 10m 1h -> 0 0 0 -1 0 1",
    );
}

/// Returns replies that show the state from `fill` as it ages.
fn probe(node: &Process) -> Vec<String> {
    let mut commands = vec!["RL.HIT struck fixed 0 1s BAN 2 10m 1h".to_owned()];
    for ms in [90_000, 99_999, 110_000, 125_000, 140_000, 200_000] {
        commands.push(format!("RL.CLOCK SET {ms}"));
        commands.extend(["k", "big", "banned", "struck"].map(|key| format!("RL.INSPECT {key}")));
        commands.extend(ALGORITHMS.map(|algo| format!("RL.PEEK k {algo} 7 1m COST 5")));
    }
    node.connect().pipeline(commands)
}

fn probe_without_restart() -> Vec<String> {
    let node = node(&["--manual-clock"]);
    fill(&mut node.connect());
    probe(&node)
}

#[test]
fn usage_and_bans_outlive_sigterm_exactly() {
    let dir = DataDir::new();
    let mut node = dir.start_with_manual_clock();
    fill(&mut node.connect());
    assert!(node.stop().success());
    let restarted = dir.start_with_manual_clock();
    assert_eq!(probe(&restarted), probe_without_restart());
}

#[test]
fn a_version_1_snapshot_opens_with_all_its_data() {
    let dir = DataDir::with_snapshot(V1_SNAPSHOT);
    let node = dir.start_with_manual_clock();
    assert_eq!(probe(&node), probe_without_restart());
}

#[test]
fn time_spent_down_counts_as_time_passed() {
    // The snapshot was taken in 1970, by its manual clock.
    let dir = DataDir::with_snapshot(V1_SNAPSHOT);
    let node = dir.start_with_system_clock();
    node.connect().check("DBSIZE -> 0");
}

#[test]
fn a_snapshot_from_the_future_is_clamped_and_not_reset() {
    let dir = DataDir::new();
    let mut in_future = dir.start_with_manual_clock();
    in_future.connect().check(
        "@7000000000000
        RL.BAN banned 1h -> 3600000",
    );
    let hits = ALGORITHMS.map(|algo| format!("RL.HIT k {algo} 1 400d"));
    in_future.connect().pipeline(hits);
    assert!(in_future.stop().success());

    let node = dir.start_with_system_clock();
    let mut conn = node.connect();
    let ban_ms = conn.number("PTTL banned");
    assert!((3_000_000..=3_600_000).contains(&ban_ms), "{ban_ms}");
    assert!(conn.number("PTTL k") <= 3 * 400 * DAY_MS);
    assert_eq!(conn.call("RL.INSPECT k").matches("used 1 ").count(), 5);
}

/// Copies that are cut short, that have one bit flipped, or that have a byte too many.
fn damaged_copies(snapshot: &[u8]) -> Vec<Vec<u8>> {
    let mut copies = Vec::new();
    for len in (0..snapshot.len()).step_by(7) {
        copies.push(snapshot[..len].to_vec());
    }
    copies.push(snapshot[..snapshot.len() - 1].to_vec());
    for index in (0..snapshot.len()).step_by(3) {
        let mut copy = snapshot.to_vec();
        copy[index] ^= 0x40;
        copies.push(copy);
    }
    copies.push([snapshot, b"\0"].concat());
    copies
}

#[test]
fn a_damaged_snapshot_stops_the_start_and_stays_untouched() {
    for damaged in damaged_copies(V1_SNAPSHOT) {
        let dir = DataDir::with_snapshot(&damaged);
        let error = dir.failure_to_start();
        assert!(
            error.contains("tollgate.snapshot: it is damaged") || error.contains("format version"),
            "{error}"
        );
        assert_eq!(fs::read(dir.snapshot()).unwrap(), damaged);
    }
}

#[test]
fn a_kill_during_a_save_leaves_a_complete_snapshot() {
    let dir = DataDir::new();
    let partial = dir.snapshot().with_added_extension("partial");
    let mut node = dir.start_with_manual_clock();
    let hits = (0..200_000).map(|n| format!("RL.HIT key:{n} token 5 1h"));
    node.connect().pipeline(hits);
    node.connect().check("SAVE -> OK");
    let full_size = fs::metadata(dir.snapshot()).unwrap().len();

    for percent_written in [0, 20, 40, 60, 80] {
        // The previous kill may have left one.
        let _ = fs::remove_file(&partial);
        let mut conn = node.connect();
        conn.send("SAVE\r\n".repeat(1000));
        let size_at_kill = full_size * percent_written / 100;
        wait_for("a save to be under way", || {
            fs::metadata(&partial).is_ok_and(|file| file.len() >= size_at_kill)
        });
        drop(node);
        node = dir.start_with_manual_clock();
        node.connect().check("DBSIZE -> 200000");
    }
}

#[test]
fn a_full_disk_fails_the_save_and_nothing_else() {
    let dir = DataDir::new();
    let mut node = Process::start(
        tollgate_with_ulimit("-f 64")
            .args(["serve", "--port", "0", "--manual-clock"])
            .args(["--data-dir", dir.path()]),
    );
    let mut conn = node.connect();
    conn.check(
        "RL.BAN early 1h -> 3600000
        SAVE -> OK",
    );
    conn.pipeline((0..20_000).map(|n| format!("RL.HIT key:{n} token 5 1h")));
    conn.check(
        "SAVE -> -ERR cannot save a snapshot ...
        RL.HIT key:1 token 5 1h -> 1 5 3 ...",
    );
    assert_contains(&conn.call("INFO persistence"), "rdb_last_bgsave_status:err");
    let exit = node.stop();
    assert!(!exit.success(), "a stop that could not save must say so");

    let restarted = dir.start_with_manual_clock();
    restarted.connect().check(
        "DBSIZE -> 1
        PTTL early -> 3600000",
    );
}

#[test]
fn two_nodes_cannot_share_a_folder() {
    let dir = DataDir::new();
    let _first = dir.start_with_manual_clock();
    assert_contains(&dir.failure_to_start(), "in use by another node");
}
