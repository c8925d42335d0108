//! The table of the limits that clients have nearly exhausted.

use std::collections::HashSet;

use rusqlite::{Connection, Result, params};
use tollgate_rules::report::NearlyExhausted;

use super::reader::Selection;
use super::tiers::{HOUR, round_down};

const MAX_ROWS_PER_HOUR: i64 = 250;
/// A long range is ranked among its newest rows.
const MAX_RANKED: usize = 2000;

/// A limit, and when it was last seen so low.
pub(crate) struct LowLimit {
    pub(crate) status: NearlyExhausted,
    pub(crate) time: i64,
}

/// Adds what was reported at one time. Each hour keeps its newest rows, and of those the lowest.
pub(super) fn add(db: &Connection, time: i64, limits: &[NearlyExhausted]) -> Result<()> {
    if limits.is_empty() {
        return Ok(());
    }
    let hour = round_down(time, HOUR);
    let mut upsert = db.prepare_cached(
        "INSERT INTO low_limits VALUES (?1, ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT DO UPDATE SET time = ?4, capacity = ?5, remaining = ?6
         WHERE ?4 > time OR (?4 = time AND ?6 < remaining)",
    )?;
    for low in limits {
        let capacity = i64::try_from(low.limit).unwrap_or(i64::MAX);
        let remaining = i64::try_from(low.remaining).unwrap_or(i64::MAX);
        upsert.execute(params![
            hour, low.client, low.rule, time, capacity, remaining
        ])?;
    }
    db.execute(
        "DELETE FROM low_limits WHERE hour = ?1 AND (client, rule) IN (
             SELECT client, rule FROM low_limits WHERE hour = ?1
             ORDER BY time DESC, 1.0 * remaining / capacity LIMIT -1 OFFSET ?2)",
        [hour, MAX_ROWS_PER_HOUR],
    )?;
    Ok(())
}

pub(super) fn delete_before(db: &Connection, time: i64) -> Result<()> {
    db.execute("DELETE FROM low_limits WHERE hour < ?", [time])?;
    Ok(())
}

/// The last that was seen of each client's limit, with the least left first.
pub(super) fn lowest(db: &Connection, selection: &Selection) -> Result<Vec<LowLimit>> {
    let range = selection.range;
    let mut statement = db.prepare(
        "SELECT client, rule, capacity, remaining, time FROM low_limits
         WHERE hour >= ?1 AND hour < ?3 AND time >= ?2 AND time < ?3 ORDER BY hour DESC",
    )?;
    let mut rows = statement.query([round_down(range.from, HOUR), range.from, range.to])?;
    let mut seen = HashSet::new();
    let mut limits = Vec::new();
    while limits.len() < MAX_RANKED
        && let Some(row) = rows.next()?
    {
        let client = row.get_ref(0)?.as_str()?;
        let rule = row.get_ref(1)?.as_str()?;
        if !selection.includes(client, rule) || !seen.insert((client.to_owned(), rule.to_owned())) {
            continue;
        }
        let status = NearlyExhausted {
            client: client.to_owned(),
            rule: rule.to_owned(),
            limit: row.get::<_, i64>(2)?.unsigned_abs(),
            remaining: row.get::<_, i64>(3)?.unsigned_abs(),
        };
        let time = row.get(4)?;
        limits.push(LowLimit { status, time });
    }
    limits.sort_by_key(|low| (low.status.share_left(), -low.time));
    Ok(limits)
}
