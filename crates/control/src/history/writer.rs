//! Writes reports to the history, rolls its buckets up, and expires them.
//!
//! A bucket of a longer step is made when it ends, from those of the step before. So each holds the
//! largest of its span's sums. A late report is added to every bucket that has ended.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::{Connection, Result};
use tollgate_rules::report::{NearlyExhausted, Traffic};

use super::bucket::Bucket;
use super::tiers::{DAY, FINEST, KEPT_SECONDS, MINUTE, TIERS, Tier, round_down};
use super::{counts, file, low_limits};

/// Past this, the oldest days are dropped early.
pub(super) const MAX_BYTES: i64 = 1 << 30;
/// Past either of these, what is pending is written at once.
const MAX_PENDING_ROWS: usize = 100_000;
const MAX_PENDING_BUCKETS: usize = 64;

/// The reports that are not yet written, by the start of their finest bucket.
#[derive(Default)]
pub(super) struct Pending(BTreeMap<i64, PendingBucket>);

#[derive(Default)]
struct PendingBucket {
    counts: Bucket,
    low_limits: Vec<NearlyExhausted>,
}

impl Pending {
    pub(super) fn add(&mut self, time: i64, traffic: Traffic) {
        let pending = self.0.entry(FINEST.bucket_at(time).time).or_default();
        for count in traffic.counts {
            pending.counts.add_reported(count);
        }
        pending.low_limits.extend(traffic.nearly_exhausted);
    }

    pub(super) fn is_full(&self) -> bool {
        let rows_of = |pending: &PendingBucket| pending.counts.len() + pending.low_limits.len();
        let rows: usize = self.0.values().map(rows_of).sum();
        rows >= MAX_PENDING_ROWS || self.0.len() >= MAX_PENDING_BUCKETS
    }
}

pub(super) struct Writer {
    pub(super) db: Connection,
    max_bytes: i64,
    /// The minute in which the buckets were last rolled up. None of a longer step ends within one.
    maintained_minute: Option<i64>,
}

impl Writer {
    pub(super) fn new(db: Connection, max_bytes: i64) -> Writer {
        Writer {
            db,
            max_bytes,
            maintained_minute: None,
        }
    }

    /// Does all that is due, in one transaction.
    pub(super) fn write(&mut self, pending: Pending, now: i64) -> Result<()> {
        let minute = Some(round_down(now, MINUTE));
        let transaction = self.db.transaction()?;
        if self.maintained_minute != minute {
            for pair in TIERS.windows(2) {
                roll_up(&transaction, pair[0], pair[1], now)?;
            }
            expire(&transaction, now)?;
        }
        for (time, mut pending) in pending.0 {
            pending.counts.trim();
            add(&transaction, time, &pending.counts, now)?;
            low_limits::add(&transaction, time, &pending.low_limits)?;
        }
        shrink(&transaction, self.max_bytes, now)?;
        transaction.commit()?;
        self.maintained_minute = minute;
        Ok(())
    }
}

/// Makes each bucket of `parent` that has ended, and is still missing.
fn roll_up(db: &Connection, child: Tier, parent: Tier, now: i64) -> Result<()> {
    let ended_before = parent.bucket_at(now).time;
    let children = counts::buckets(db, child.step, i64::MIN, ended_before)?;
    let made = counts::buckets(db, parent.step, i64::MIN, ended_before)?;
    let needed: BTreeSet<_> = children
        .iter()
        .map(|id| parent.bucket_at(id.time))
        .collect();
    for &id in needed.difference(&made) {
        let mut sum = Bucket::default();
        for child_id in counts::buckets(db, child.step, id.time, id.end())? {
            counts::load(db, child_id, &mut sum)?;
        }
        counts::save(db, id, sum)?;
    }
    Ok(())
}

fn add(db: &Connection, time: i64, reported: &Bucket, now: i64) -> Result<()> {
    for tier in TIERS {
        let id = tier.bucket_at(time);
        // A bucket can exist before its end if the clock has been set back.
        let is_due = tier.step == FINEST.step || id.end() <= now || counts::exists(db, id)?;
        if is_due && id.time >= tier.oldest(now) {
            let mut sum = reported.clone();
            counts::load(db, id, &mut sum)?;
            counts::save(db, id, sum)?;
        }
    }
    Ok(())
}

fn expire(db: &Connection, now: i64) -> Result<()> {
    for tier in TIERS {
        counts::delete(db, tier.step, i64::MIN, tier.oldest(now))?;
    }
    low_limits::delete_before(db, round_down(now - KEPT_SECONDS, DAY))
}

/// Drops whole days, the oldest first, until the history fits. Today stays.
fn shrink(db: &Connection, max_bytes: i64, now: i64) -> Result<()> {
    let mut first_kept = round_down(now - KEPT_SECONDS, DAY) + DAY;
    while first_kept <= now && file::used_bytes(db)? > max_bytes {
        for tier in TIERS {
            counts::delete(db, tier.step, i64::MIN, first_kept)?;
        }
        low_limits::delete_before(db, first_kept)?;
        first_kept += DAY;
    }
    Ok(())
}
