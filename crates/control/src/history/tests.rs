//! The history on a clock that the tests set.

use rusqlite::Connection;
use tempfile::TempDir;
use tollgate_rules::report::{Count, Outcome, Traffic};

use super::tiers::{DAY, HOUR, MINUTE};
use super::traffic::TrafficSummary;
use super::writer::{MAX_BYTES, Pending, Writer};
use super::{Range, Selection, denials, file, traffic};

/// A midnight.
const START: i64 = 20_000 * DAY;

struct Fixture {
    writer: Writer,
    now: i64,
    _folder: TempDir,
}

impl Fixture {
    fn new(max_bytes: i64) -> Fixture {
        let folder = tempfile::tempdir().unwrap();
        let db = file::open_writer(&folder.path().join("history")).unwrap();
        db.execute_batch("PRAGMA synchronous = OFF").unwrap();
        Fixture {
            writer: Writer::new(db, max_bytes),
            now: START,
            _folder: folder,
        }
    }

    fn db(&self) -> &Connection {
        &self.writer.db
    }

    fn report(&mut self, age: i64, counts: Vec<Count>) {
        let traffic = Traffic {
            counts,
            nearly_exhausted: Vec::new(),
        };
        let mut pending = Pending::default();
        pending.add(self.now - age, traffic);
        self.writer.write(pending, self.now).unwrap();
    }

    fn last(&self, seconds: i64, client: Option<&str>) -> Selection {
        Selection {
            range: Range::new(self.now + 1 - seconds, self.now + 1, self.now),
            rule: None,
            client_ids: client.into_iter().map(str::to_owned).collect(),
        }
    }

    fn traffic(&self, seconds: i64) -> TrafficSummary {
        traffic::summarize(self.db(), &self.last(seconds, None), 10).unwrap()
    }
}

/// The rows that a gateway reports for one client's denials. Ids that start with `key` are known.
fn denied(client: &str, count: u64) -> Vec<Count> {
    let row = |client: &str, rule: &str, policy: &str| Count {
        client: client.to_owned(),
        is_known: client.starts_with("key"),
        rule: rule.to_owned(),
        policy: policy.to_owned(),
        outcome: Outcome::Denied,
        count,
    };
    vec![
        row("", "", ""),
        row("", "api", ""),
        row(client, "api", "5/1m log"),
    ]
}

fn one_offs(batch: i64, count: usize, denials: u64) -> Vec<Count> {
    let ids = (0..count).map(|number| format!("once-{batch}-{number}"));
    ids.flat_map(|id| denied(&id, denials)).collect()
}

#[test]
fn every_range_counts_each_report_once_however_late_it_is() {
    let mut history = Fixture::new(MAX_BYTES);
    let mut times = Vec::new();
    let gaps = [1, 3, 59, 7, 601, 4, 3 * HOUR + 5, 2, 19 * HOUR, 61, 3 * DAY];
    let ages = [0, 0, 2, 45, 0, 700, 0, 2 * HOUR, 3 * DAY];
    for turn in 0..90 {
        history.now += gaps[turn % gaps.len()];
        let age = ages[turn % ages.len()];
        history.report(age, denied("key", 1));
        times.push(history.now - age);
        for seconds in [MINUTE, 15 * MINUTE, 6 * HOUR, 2 * DAY, 7 * DAY, 30 * DAY] {
            let from = history.last(seconds, None).range.from;
            let expected = times.iter().filter(|time| **time >= from).count() as u64;
            let summary = history.traffic(seconds);
            let charted: u64 = summary.points.values().map(|point| point.denied).sum();
            let by_rule: u64 = summary.rules.iter().map(|(_, sums)| sums.denied).sum();
            let by_client: u64 = summary.most_denied.iter().map(|row| row.denied).sum();
            assert_eq!(
                [summary.totals.denied, charted, by_rule, by_client],
                [expected; 4],
                "turn {turn}, {seconds} s"
            );
        }
    }
}

#[test]
fn a_clock_that_is_set_back_loses_nothing() {
    let mut history = Fixture::new(MAX_BYTES);
    for time in [10, 2 * HOUR, 20, 2 * HOUR + 70] {
        history.now = START + time;
        history.report(0, denied("key", 1));
    }
    for seconds in [6 * HOUR, 2 * DAY, 30 * DAY] {
        assert_eq!(history.traffic(seconds).totals.denied, 4);
    }
}

#[test]
fn a_steady_client_outranks_one_offs_that_each_outdo_it_for_a_moment() {
    let mut history = Fixture::new(MAX_BYTES);
    for batch in 0..30 {
        history.now += 10 * MINUTE;
        history.report(0, [one_offs(batch, 70, 3), denied("steady", 1)].concat());
    }
    history.now += 3 * DAY;
    history.report(0, Vec::new());
    let worst = &history.traffic(30 * DAY).most_denied[0];
    assert_eq!((worst.client.as_str(), worst.denied), ("steady", 30));
}

#[test]
fn a_flood_of_invented_ids_does_not_hide_why_a_customer_was_denied_yesterday() {
    let mut history = Fixture::new(MAX_BYTES);
    history.now += 14 * HOUR + 12 * MINUTE;
    history.report(0, [one_offs(0, 1500, 9), denied("key-1", 2)].concat());
    history.now += DAY;
    history.report(0, Vec::new());
    let selection = history.last(2 * DAY, Some("key-1"));
    let summary = denials::summarize(history.db(), &selection, 10).unwrap();
    let [denial] = &summary.denials[..] else {
        panic!("{} denials", summary.denials.len());
    };
    assert_eq!(denial.time, START + 14 * HOUR + 10 * MINUTE);
    assert_eq!(
        (denial.cause.policy.as_str(), denial.count),
        ("5/1m log", 2)
    );
    assert_eq!(summary.unattributed_denials, 1000 * 9);
}

#[test]
fn the_size_levels_off() {
    let mut history = Fixture::new(MAX_BYTES);
    let mut sizes = Vec::new();
    for day in 0..70 {
        history.now += DAY;
        history.report(0, one_offs(100 + day, 200, 1));
        sizes.push(file::used_bytes(history.db()).unwrap());
    }
    assert!(sizes[30] > sizes[10] * 2, "{sizes:?}");
    assert!(sizes[69] < sizes[35] * 11 / 10, "{sizes:?}");
    assert_eq!(history.traffic(30 * DAY).totals.denied, 31 * 200);
}

#[test]
fn a_full_history_drops_its_oldest_days() {
    let max_bytes = 300_000;
    let mut history = Fixture::new(max_bytes);
    for day in 0..20 {
        history.now += DAY;
        history.report(0, one_offs(day, 200, 1));
        assert!(file::used_bytes(history.db()).unwrap() <= max_bytes);
    }
    let points = history.traffic(30 * DAY).points;
    assert!((3..15).contains(&points.len()), "{points:?}");
    assert_eq!(points.keys().next_back(), Some(&history.now));
}

#[test]
fn huge_counts_saturate() {
    let mut history = Fixture::new(MAX_BYTES);
    for _ in 0..4 {
        history.now += MINUTE;
        history.report(0, [denied("key", u64::MAX), denied("key", 1)].concat());
    }
    assert_eq!(history.traffic(HOUR).most_denied[0].denied, u64::MAX);
}
