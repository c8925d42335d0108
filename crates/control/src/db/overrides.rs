//! The table of overrides.

use std::collections::BTreeMap;

use rusqlite::types::Type;
use rusqlite::{Connection, Error, Result, Row, params};
use serde::Serialize;
use tollgate_rules::{ClientId, OverrideRecord, Subject};

use super::changes::Change;
use super::expiring::ExpiringTable;
use crate::time::Time;

pub(crate) const TABLE: ExpiringTable = ExpiringTable {
    name: "overrides",
    cleared_columns: "id = NULL, limits = NULL, until = NULL",
};

/// An override, as the API shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Override {
    pub(crate) limits: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) until: Option<Time>,
}

impl Override {
    pub(crate) fn into_record(self, rule: String) -> OverrideRecord {
        OverrideRecord {
            rule,
            limits: self.limits,
            until: self.until.map(Into::into),
        }
    }
}

fn from_row(row: &Row) -> Result<(String, Override)> {
    let limits = serde_json::from_str(row.get_ref(1)?.as_str()?)
        .map_err(|error| Error::FromSqlConversionFailure(1, Type::Text, error.into()))?;
    let until = row.get(2)?;
    Ok((row.get(0)?, Override { limits, until }))
}

/// A client's overrides that have not ended, by the name of their rule.
pub(crate) fn get(db: &Connection, digest: ClientId) -> Result<BTreeMap<String, Override>> {
    let sql = "SELECT rule, limits, until FROM live_overrides WHERE digest = ?";
    db.prepare_cached(sql)?
        .query_map([digest.0], from_row)?
        .collect()
}

/// The same, for the feed.
pub(crate) fn records_of(db: &Connection, digest: ClientId) -> Result<Vec<OverrideRecord>> {
    let overrides = get(db, digest)?.into_iter();
    Ok(overrides.map(|(rule, own)| own.into_record(rule)).collect())
}

/// The clients whose overrides changed after a change. With `None`, all that have any.
pub(crate) fn changed_after(db: &Connection, change: Option<Change>) -> Result<Vec<ClientId>> {
    let digest_of = |row: &Row| Ok(ClientId(row.get(0)?));
    let Some(change) = change else {
        let sql = "SELECT DISTINCT digest FROM live_overrides";
        return db.prepare(sql)?.query_map([], digest_of)?.collect();
    };
    let sql = "SELECT DISTINCT digest FROM overrides INDEXED BY overrides_by_seq WHERE seq > ?";
    db.prepare(sql)?
        .query_map([change.seq], digest_of)?
        .collect()
}

pub(crate) fn put(
    db: &Connection,
    change: Change,
    client: &Subject,
    rule: &str,
    own: &Override,
) -> Result<()> {
    let sql = "REPLACE INTO overrides (digest, rule, id, limits, until, seq)
               VALUES (?, ?, ?, ?, ?, ?)";
    let limits = serde_json::json!(own.limits).to_string();
    let digest = client.digest.0;
    db.execute(
        sql,
        params![digest, rule, client.id, limits, own.until, change.seq],
    )?;
    Ok(())
}

pub(crate) fn remove(db: &Connection, change: Change, digest: ClientId, rule: &str) -> Result<()> {
    let sql = TABLE.removal_sql("digest = ?2 AND rule = ?3");
    db.execute(&sql, params![change.seq, digest.0, rule])?;
    Ok(())
}

/// Moves the overrides of each client whose id is now read differently to its new digest.
pub(crate) fn rehash(
    db: &Connection,
    change: Change,
    read_id: impl Fn(&str) -> Subject,
) -> Result<()> {
    let sql = "SELECT rule, limits, until, digest, id FROM live_overrides ORDER BY seq";
    let mut moved = Vec::new();
    let mut query = db.prepare(sql)?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let old_digest = ClientId(row.get("digest")?);
        let client = read_id(row.get_ref("id")?.as_str()?);
        if client.digest != old_digest {
            moved.push((old_digest, client, from_row(row)?));
        }
    }
    for (old_digest, _, (rule, _)) in &moved {
        remove(db, change, *old_digest, rule)?;
    }
    for (_, client, (rule, own)) in &moved {
        put(db, change, client, rule, own)?;
    }
    Ok(())
}
