//! The history's file, and ranges of time.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::{columns, report_of, traffic_after};
use crate::control::RULES;
use crate::support::{Control, wait_for};

const HOUR_MS: u64 = 3_600_000;
const HISTORY: &str = "tollgate.db.history";

fn send(control: &Control, sequence: u64, age_ms: u64, client: &str, count: u64) {
    let report = report_of(sequence, age_ms, client, count);
    control.write("POST /v1/reports", &report.to_string());
}

#[test]
fn support_sees_why_a_client_was_denied_yesterday_even_after_a_restart() {
    let mut control = Control::start(&[]);
    send(&control, 1, 200 * HOUR_MS, "ann", 9);
    send(&control, 2, 26 * HOUR_MS, "ann", 3);
    send(&control, 3, 26 * HOUR_MS, "bob", 50);
    send(&control, 4, 0, "ann", 1);
    assert!(control.process.stop().success());
    let control = control.kill_and_restart();

    let denials = control.get("/v1/denials?client=ann").json();
    assert_eq!(
        columns(&denials["denials"], &["rule", "policy", "count"]),
        json!([["api", "2/1d log", 1], ["api", "2/1d log", 3]])
    );
    let hours_ago = |hours| Timestamp::now() - Duration::from_millis(hours * HOUR_MS);
    let range = format!("from={}&to={}", hours_ago(27), hours_ago(25));
    let denials = control.get(&format!("/v1/denials?{range}&limit=1")).json();
    let rows = columns(&denials["denials"], &["client", "count"]);
    assert_eq!(rows, json!([["bob", 50]]));
    assert_eq!(denials["is_truncated"], true);
    let month = control.get("/v1/traffic?last=30d&client=ann").json();
    assert_eq!(
        columns(&month["points"], &["denied"]),
        json!([[9], [3], [1]])
    );

    let file = std::fs::metadata(control.folder.path().join(HISTORY)).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_report_that_is_sent_twice_counts_once() {
    let control = Control::start(&[]);
    for (sequence, count) in [(1, 1), (1, 1), (2, 10)] {
        send(&control, sequence, 0, "ann", count);
    }
    assert_eq!(traffic_after(&control, 11)["totals"]["denied"], 11);
}

#[test]
fn a_damaged_or_deleted_history_starts_anew() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(HISTORY);
    std::fs::write(&path, "not a database ".repeat(100)).unwrap();
    let control = Control::start_in(folder, &[]);
    assert!(path.with_added_extension("damaged").exists());
    send(&control, 1, 0, "ann", 1);
    traffic_after(&control, 1);

    std::fs::remove_file(&path).unwrap();
    wait_for("a new file", || control.get("/v1/traffic").status == 200);
    send(&control, 2, 0, "bob", 2);
    assert_eq!(traffic_after(&control, 2)["totals"]["denied"], 2);
}

#[test]
fn rules_are_served_while_the_history_cannot_be_opened() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(HISTORY);
    std::fs::create_dir(&path).unwrap();
    let control = Control::start_in(folder, &[]);
    control.write("PUT /v1/rules", RULES);
    let response = control.get("/v1/traffic");
    assert_eq!(response.status, 503);
    assert!(response.body.contains(HISTORY), "{response:?}");

    std::fs::remove_dir(&path).unwrap();
    wait_for("the history", || control.get("/v1/traffic").status == 200);
}
