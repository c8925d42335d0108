//! The committed samples of a gateway's report, and of the history that it leaves.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};
use tollgate_rules::report::Report;

use super::writer::{MAX_BYTES, Pending, Writer};
use super::{Range, Selection, denials, file, traffic};

/// It has every field and every outcome.
const V1_REPORT: &str = include_str!("../../../../tests/data/v1.report.json");
/// It holds that one report.
const V1_HISTORY: &[u8] = include_bytes!("../../../../tests/data/v1.history");
/// When the report was counted. The service itself would have expired the sample by now.
const REPORTED_AT: i64 = 1_798_374_904;

fn assert_has_the_report(db: &Connection) {
    let selection = Selection {
        range: Range::new(REPORTED_AT - 60, REPORTED_AT + 4, REPORTED_AT + 4),
        rule: None,
        client_ids: Vec::new(),
    };
    let summary = traffic::summarize(db, &selection, 10).unwrap();
    let totals =
        json!({"allowed": 1, "denied": 9, "shadow_denied": 3, "blocked": 13, "failed": 10});
    assert_eq!(json!(summary.totals), totals);
    assert_eq!(summary.rules[0].0, "api");
    assert_eq!(summary.rules[0].1.denied, 4);
    assert_eq!(summary.busiest[0].client, "ann");
    assert_eq!(summary.busiest[0].requests, Some(4));
    assert_eq!(summary.most_shadow_denied[0].client, "bob");
    assert_eq!(summary.unattributed_denials, 26);
    let low = json!({"client": "ann", "rule": "api", "limit": 20, "remaining": 1});
    assert_eq!(json!(summary.nearly_exhausted[0].status), low);

    let denials = denials::summarize(db, &selection, 10).unwrap().denials;
    assert_eq!(denials.len(), 3);
    assert_eq!(denials[0].cause.policy, "2/1d log");
}

#[test]
fn a_version_1_history_opens_with_all_its_counts() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("history");
    fs::write(&path, V1_HISTORY).unwrap();
    assert_has_the_report(&file::open_writer(&path).unwrap());
}

#[test]
fn a_version_1_report_is_counted() {
    let report: Report = serde_json::from_str(V1_REPORT).unwrap();
    let mut pending = Pending::default();
    pending.add(REPORTED_AT, report.traffic.unwrap());
    let folder = tempfile::tempdir().unwrap();
    let db = file::open_writer(&folder.path().join("history")).unwrap();
    let mut writer = Writer::new(db, MAX_BYTES);
    writer.write(pending, REPORTED_AT).unwrap();
    assert_has_the_report(&writer.db);
}

#[test]
fn a_version_1_report_is_written_as_it_was_read() {
    let report: Report = serde_json::from_str(V1_REPORT).unwrap();
    let sample: Value = serde_json::from_str(V1_REPORT).unwrap();
    assert_eq!(json!(report), sample);
}
