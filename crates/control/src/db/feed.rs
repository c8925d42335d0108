//! Packs the clients for the feed.

use std::ops::RangeInclusive;

use rusqlite::{Connection, Params, Result, Row};
use tollgate_rules::{ClientChanges, ClientId, TermsRecord};

use super::changes::Change;
use super::imports;

const CLIENTS: &str =
    "SELECT digest, tier, account, billing_start, had_billing_start FROM current_clients";
const ACCOUNTS: &str = "SELECT name, billing_start FROM current_accounts";

/// Every client.
pub(crate) fn all(db: &Connection) -> Result<ClientChanges> {
    let mut packed = ClientChanges::default();
    let sql = format!("{CLIENTS} WHERE tier IS NOT NULL");
    for_each_row(db, &sql, [], |row| pack_client(row, &mut packed))?;
    let sql = format!("{ACCOUNTS} WHERE billing_start IS NOT NULL");
    for_each_row(db, &sql, [], |row| pack_account(row, &mut packed))?;
    Ok(packed)
}

/// The clients that were written or removed after a change.
pub(crate) fn changed_after(db: &Connection, change: Change) -> Result<ClientChanges> {
    let mut packed = ClientChanges::default();
    for seqs in unseen_seqs(db, change)? {
        let bounds = [*seqs.start(), *seqs.end()];
        let sql = format!("{CLIENTS} WHERE seq BETWEEN ? AND ?");
        for_each_row(db, &sql, bounds, |row| pack_client(row, &mut packed))?;
        let sql = format!("{ACCOUNTS} WHERE seq BETWEEN ? AND ?");
        for_each_row(db, &sql, bounds, |row| pack_account(row, &mut packed))?;
    }
    Ok(packed)
}

/// An import's rows have the `seq` of its beginning, but nobody sees them before its end.
fn unseen_seqs(db: &Connection, change: Change) -> Result<Vec<RangeInclusive<i64>>> {
    let mut ranges = Vec::new();
    for seq in imports::published_after(db, change)? {
        ranges.push(seq..=seq);
    }
    ranges.push(change.seq + 1..=i64::MAX);
    Ok(ranges)
}

fn for_each_row(
    db: &Connection,
    sql: &str,
    values: impl Params,
    mut visit: impl FnMut(&Row) -> Result<()>,
) -> Result<()> {
    let mut statement = db.prepare(sql)?;
    let mut rows = statement.query(values)?;
    while let Some(row) = rows.next()? {
        visit(row)?;
    }
    Ok(())
}

fn pack_client(row: &Row, packed: &mut ClientChanges) -> Result<()> {
    let digest = ClientId(row.get(0)?);
    let tier = row.get_ref(1)?.as_str_or_null()?;
    let account = row.get_ref(2)?.as_str_or_null()?;
    packed.push(digest, tier.map(|tier| (tier, account)));
    let had_billing_start: bool = row.get(4)?;
    if had_billing_start {
        pack_billing_start(digest, row.get(3)?, packed);
    }
    Ok(())
}

fn pack_account(row: &Row, packed: &mut ClientChanges) -> Result<()> {
    let digest = ClientId::of_account(row.get_ref(0)?.as_str()?);
    pack_billing_start(digest, row.get(1)?, packed);
    Ok(())
}

fn pack_billing_start(digest: ClientId, start: Option<String>, packed: &mut ClientChanges) {
    let terms = start.map(|start| TermsRecord {
        billing_start: Some(start),
        overrides: Vec::new(),
    });
    packed.push_terms(digest, terms.as_ref());
}
