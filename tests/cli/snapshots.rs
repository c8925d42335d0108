//! Usage outlives a restart, and a damaged snapshot is never trusted or lost.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::support::{Conn, Process, failure, limited, node, wait_for};

const ALGORITHMS: [&str; 5] = ["fixed", "log", "sliding", "token", "leaky"];

struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    fn snapshot(&self) -> PathBuf {
        self.0.path().join("tollgate.snapshot")
    }

    fn start(&self) -> Process {
        node(&["--data-dir", self.path(), "--manual-clock"])
    }
}

/// Every kind of state, the last of it at 90 s.
fn fill(conn: &mut Conn) {
    for (ms, cost) in [(40_000, 1), (50_000, 3), (70_001, 1), (90_000, 2)] {
        conn.check(&format!("@{ms}"));
        conn.pipeline(ALGORITHMS.map(|algo| format!("RL.HIT k {algo} 7 1m COST {cost}")));
    }
    conn.check(
        "RL.CHARGE big token 999999999999999 400d AS named AND fixed 5 month COST 1000000000000000 -> 0 ...
        RL.BAN banned 1h -> 3600000
        RL.HIT struck fixed 0 1s BAN 2 10m 1h -> 0 0 0 -1 0 1",
    );
}

fn probe(conn: &mut Conn) -> Vec<String> {
    let mut commands = vec!["RL.HIT struck fixed 0 1s BAN 2 10m 1h".to_owned()];
    for ms in [90_000, 99_999, 110_000, 125_000, 140_000, 200_000] {
        commands.push(format!("RL.CLOCK SET {ms}"));
        commands.extend(["k", "big", "banned", "struck"].map(|key| format!("RL.INSPECT {key}")));
        commands.extend(ALGORITHMS.map(|algo| format!("RL.PEEK k {algo} 7 1m COST 5")));
    }
    conn.pipeline(commands)
}

fn never_restarted() -> Vec<String> {
    let node = node(&["--manual-clock"]);
    fill(&mut node.connect());
    probe(&mut node.connect())
}

#[test]
fn usage_and_bans_outlive_sigterm_exactly() {
    let folder = Folder::new();
    let mut node = folder.start();
    fill(&mut node.connect());
    assert!(node.stop().success());
    assert_eq!(probe(&mut folder.start().connect()), never_restarted());
}

#[test]
fn a_version_1_snapshot_opens_whole() {
    let folder = Folder::new();
    fs::write(folder.snapshot(), include_bytes!("../data/v1.snapshot")).unwrap();
    assert_eq!(probe(&mut folder.start().connect()), never_restarted());
}

#[test]
fn time_spent_down_counts_as_time_passed() {
    let folder = Folder::new();
    fs::write(folder.snapshot(), include_bytes!("../data/v1.snapshot")).unwrap();
    node(&["--data-dir", folder.path()])
        .connect()
        .check("DBSIZE -> 0");
}

#[test]
fn a_snapshot_from_the_future_is_clamped_and_not_reset() {
    let folder = Folder::new();
    let mut ahead = folder.start();
    ahead
        .connect()
        .check("@7000000000000\nRL.BAN banned 1h -> 3600000");
    ahead
        .connect()
        .pipeline(ALGORITHMS.map(|algo| format!("RL.HIT k {algo} 1 400d")));
    assert!(ahead.stop().success());
    let node = node(&["--data-dir", folder.path()]);
    let mut conn = node.connect();
    assert!((3_000_000..=3_600_000).contains(&conn.call("PTTL banned").parse::<u64>().unwrap()));
    assert!(conn.call("PTTL k").parse::<u64>().unwrap() <= 3 * 400 * 86_400_000);
    assert_eq!(conn.call("RL.INSPECT k").matches("used 1 ").count(), 5);
}

#[test]
fn a_damaged_snapshot_stops_the_start_and_stays_untouched() {
    let (folder, whole) = (Folder::new(), include_bytes!("../data/v1.snapshot"));
    let cut = (0..whole.len())
        .step_by(7)
        .chain([whole.len() - 1])
        .map(|len| whole[..len].to_vec());
    let altered = (0..whole.len())
        .step_by(3)
        .map(|at| [&whole[..at], &[whole[at] ^ 0x40], &whole[at + 1..]].concat());
    for damaged in cut.chain(altered).chain([[&whole[..], b"\0"].concat()]) {
        fs::write(folder.snapshot(), &damaged).unwrap();
        let complaint = failure(&["serve", "--port", "0", "--data-dir", folder.path()]);
        assert!(
            complaint.contains("tollgate.snapshot: it is damaged")
                || complaint.contains("format version"),
            "{complaint}"
        );
        assert_eq!(fs::read(folder.snapshot()).unwrap(), damaged);
    }
}

#[test]
fn a_kill_during_a_save_leaves_a_whole_snapshot() {
    let folder = Folder::new();
    let mut node = folder.start();
    node.connect()
        .pipeline((0..200_000).map(|n| format!("RL.HIT key:{n} token 5 1h")));
    node.connect().check("SAVE -> OK");
    let size = fs::metadata(folder.snapshot()).unwrap().len();
    for share in 0..=4 {
        let (partial, mut conn) = (
            folder.0.path().join("tollgate.snapshot.partial"),
            node.connect(),
        );
        let _ = fs::remove_file(&partial);
        conn.send("SAVE\r\n".repeat(1000));
        wait_for("a save to be under way", || {
            fs::metadata(&partial).is_ok_and(|file| file.len() >= size * share / 5)
        });
        drop(node);
        node = folder.start();
        node.connect().check("DBSIZE -> 200000");
    }
}

#[test]
fn a_full_disk_fails_the_save_and_nothing_else() {
    let folder = Folder::new();
    let flags = [
        "serve",
        "--port",
        "0",
        "--manual-clock",
        "--data-dir",
        folder.path(),
    ];
    let mut node = Process::start(limited("-f 64").args(flags));
    let mut conn = node.connect();
    conn.check("RL.BAN early 1h -> 3600000\nSAVE -> OK");
    conn.pipeline((0..20_000).map(|n| format!("RL.HIT key:{n} token 5 1h")));
    conn.check("SAVE -> -ERR cannot save a snapshot ...\nRL.HIT key:1 token 5 1h -> 1 5 3 ...");
    assert!(
        conn.call("INFO persistence")
            .contains("rdb_last_bgsave_status:err")
    );
    assert!(
        !node.stop().success(),
        "a stop that could not save must say so"
    );
    folder
        .start()
        .connect()
        .check("DBSIZE -> 1\nPTTL early -> 3600000");
}

#[test]
fn two_nodes_cannot_share_a_folder() {
    let folder = Folder::new();
    let _first = folder.start();
    assert!(
        failure(&["serve", "--port", "0", "--data-dir", folder.path()])
            .contains("in use by another node")
    );
}
