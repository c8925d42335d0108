//! The table of counts.

use std::collections::BTreeSet;

use rusqlite::{Connection, Result, Row, ToSql, params};
use tollgate_rules::report::Outcome;

use super::bucket::{Bucket, CountKey, List};
use super::tiers::BucketId;

/// One count, as it is read.
#[derive(Clone, Copy)]
pub(super) struct CountRow<'a> {
    pub(super) client: &'a str,
    pub(super) rule: &'a str,
    pub(super) policy: &'a str,
    pub(super) outcome: Outcome,
    pub(super) count: u64,
}

impl<'a> CountRow<'a> {
    fn read(row: &'a Row) -> Result<CountRow<'a>> {
        let code: u8 = row.get(3)?;
        let outcome = Outcome::ALL.get(usize::from(code));
        let count: i64 = row.get(4)?;
        Ok(CountRow {
            client: row.get_ref(0)?.as_str()?,
            rule: row.get_ref(1)?.as_str()?,
            policy: row.get_ref(2)?.as_str()?,
            outcome: *outcome.ok_or(rusqlite::Error::IntegralValueOutOfRange(3, code.into()))?,
            count: count.unsigned_abs(),
        })
    }
}

/// The buckets of one step that start from `from`, and before `to`.
pub(super) fn buckets(
    db: &Connection,
    step: i64,
    from: i64,
    to: i64,
) -> Result<BTreeSet<BucketId>> {
    let sql =
        "SELECT DISTINCT time FROM counts WHERE step = ? AND list = ? AND time >= ? AND time < ?";
    let read = |row: &Row| {
        let time = row.get(0)?;
        Ok(BucketId { time, step })
    };
    db.prepare_cached(sql)?
        .query_map([step, List::Totals as i64, from, to], read)?
        .collect()
}

pub(super) fn exists(db: &Connection, id: BucketId) -> Result<bool> {
    Ok(!buckets(db, id.step, id.time, id.end())?.is_empty())
}

/// Visits one list of a bucket, or only its rows with a client or a rule.
pub(super) fn scan(
    db: &Connection,
    id: BucketId,
    list: List,
    client: Option<&str>,
    rule: Option<&str>,
    mut visit: impl FnMut(CountRow),
) -> Result<()> {
    let mut sql = String::from(
        "SELECT client, rule, policy, outcome, count FROM counts
         WHERE step = ? AND list = ? AND time = ?",
    );
    let list = list as i64;
    let mut values: Vec<&dyn ToSql> = vec![&id.step, &list, &id.time];
    if let Some(client) = &client {
        sql += " AND client = ?";
        values.push(client);
    }
    if let Some(rule) = &rule {
        sql += " AND rule = ?";
        values.push(rule);
    }
    let mut statement = db.prepare_cached(&sql)?;
    let mut rows = statement.query(&values[..])?;
    while let Some(row) = rows.next()? {
        visit(CountRow::read(row)?);
    }
    Ok(())
}

/// Adds a stored bucket's counts to `sum`.
pub(super) fn load(db: &Connection, id: BucketId, sum: &mut Bucket) -> Result<()> {
    for list in List::ALL {
        scan(db, id, list, None, None, |row| {
            let key = CountKey {
                list,
                client: row.client.to_owned(),
                rule: row.rule.to_owned(),
                policy: row.policy.to_owned(),
                outcome: row.outcome,
            };
            sum.add(key, row.count);
        })?;
    }
    Ok(())
}

/// Stores a bucket, in place of what it had.
pub(super) fn save(db: &Connection, id: BucketId, bucket: Bucket) -> Result<()> {
    delete(db, id.step, id.time, id.end())?;
    let mut insert = db.prepare_cached("INSERT INTO counts VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
    for (key, count) in bucket.into_rows() {
        insert.execute(params![
            id.step,
            key.list as i64,
            id.time,
            key.client,
            key.rule,
            key.policy,
            key.outcome as i64,
            count as i64,
        ])?;
    }
    Ok(())
}

/// Deletes the buckets of one step that start from `from`, and before `to`.
pub(super) fn delete(db: &Connection, step: i64, from: i64, to: i64) -> Result<()> {
    let sql = "DELETE FROM counts WHERE step = ? AND list = ? AND time >= ? AND time < ?";
    let mut statement = db.prepare_cached(sql)?;
    for list in List::ALL {
        statement.execute([step, list as i64, from, to])?;
    }
    Ok(())
}
