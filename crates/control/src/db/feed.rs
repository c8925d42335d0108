//! Packs the clients for the feed.

use std::ops::RangeInclusive;

use rusqlite::{Connection, Params, Result, Row};
use tollgate_rules::{ClientChanges, ClientId, OverrideRecord, TermsRecord};

use super::changes::Change;
use super::{blocks, clients, imports, overrides};
use crate::entry::own_billing_start;

const CLIENTS: &str =
    "SELECT digest, tier, account, billing_start, had_billing_start FROM current_clients";
const ACCOUNTS: &str = "SELECT name, billing_start FROM current_accounts";

/// Every client.
pub(crate) fn all(db: &Connection) -> Result<ClientChanges> {
    let mut packed = ClientChanges::default();
    pack_all(db, &mut packed)?;
    Ok(packed)
}

/// The clients that were written or removed after a change.
pub(crate) fn changed_after(db: &Connection, change: Change) -> Result<ClientChanges> {
    let mut packed = ClientChanges::default();
    for seqs in unseen_seqs(db, change)? {
        let bounds = [*seqs.start(), *seqs.end()];
        let sql = format!("{CLIENTS} WHERE seq BETWEEN ? AND ?");
        for_each_row(db, &sql, bounds, |row| pack_client(db, row, &mut packed))?;
        let sql = format!("{ACCOUNTS} WHERE seq BETWEEN ? AND ?");
        for_each_row(db, &sql, bounds, |row| pack_account(row, &mut packed))?;
    }
    pack_overrides_and_blocks(db, Some(change), &mut packed)?;
    Ok(packed)
}

/// Every client, and those that were removed after a change.
pub(crate) fn all_and_changed_after(db: &Connection, change: Change) -> Result<ClientChanges> {
    let mut packed = changed_after(db, change)?;
    pack_all(db, &mut packed)?;
    Ok(packed)
}

fn pack_all(db: &Connection, packed: &mut ClientChanges) -> Result<()> {
    let sql = format!("{CLIENTS} WHERE tier IS NOT NULL");
    for_each_row(db, &sql, [], |row| pack_client(db, row, packed))?;
    let sql = format!("{ACCOUNTS} WHERE billing_start IS NOT NULL");
    for_each_row(db, &sql, [], |row| pack_account(row, packed))?;
    pack_overrides_and_blocks(db, None, packed)
}

/// These clients with their overrides, their accounts, and every block.
pub(crate) fn only(db: &Connection, digests: &[ClientId]) -> Result<ClientChanges> {
    let mut packed = ClientChanges::default();
    for &digest in digests {
        let mut start = None;
        if let Some(entry) = clients::get_entry(db, digest)? {
            let account = entry.assignment.account.as_deref();
            packed.push(digest, Some((&entry.assignment.tier, account)));
            if let Some(name) = account {
                let sql = format!("{ACCOUNTS} WHERE name = ?");
                for_each_row(db, &sql, [name], |row| pack_account(row, &mut packed))?;
            }
            start = entry.own_billing_start();
        }
        pack_terms(
            digest,
            start,
            overrides::records_of(db, digest)?,
            &mut packed,
        );
    }
    blocks::pack(db, None, &mut packed)?;
    Ok(packed)
}

/// Whether there is anything that format 1 of the feed leaves out. It may read every client.
pub(crate) fn needs_format_2(db: &Connection) -> Result<bool> {
    let sql = "SELECT CASE
        WHEN EXISTS (SELECT 1 FROM live_blocks) THEN TRUE
        WHEN EXISTS (SELECT 1 FROM live_overrides) THEN TRUE
        WHEN EXISTS (SELECT 1 FROM current_accounts WHERE billing_start IS NOT NULL) THEN TRUE
        ELSE EXISTS (SELECT 1 FROM current_clients WHERE billing_start IS NOT NULL) END";
    db.query_row(sql, [], |row| row.get(0))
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

fn pack_client(db: &Connection, row: &Row, packed: &mut ClientChanges) -> Result<()> {
    let digest = ClientId(row.get(0)?);
    let tier = row.get_ref(1)?.as_str_or_null()?;
    let account = row.get_ref(2)?.as_str_or_null()?;
    packed.push(digest, tier.map(|tier| (tier, account)));
    let had_billing_start: bool = row.get(4)?;
    if had_billing_start {
        let start = own_billing_start(account, row.get_ref(3)?.as_str_or_null()?);
        pack_terms(digest, start, overrides::records_of(db, digest)?, packed);
    }
    Ok(())
}

fn pack_account(row: &Row, packed: &mut ClientChanges) -> Result<()> {
    let digest = ClientId::of_account(row.get_ref(0)?.as_str()?);
    pack_terms(digest, row.get(1)?, Vec::new(), packed);
    Ok(())
}

fn pack_overrides_and_blocks(
    db: &Connection,
    after: Option<Change>,
    packed: &mut ClientChanges,
) -> Result<()> {
    for digest in overrides::changed_after(db, after)? {
        let start = clients::get_entry(db, digest)?.and_then(|entry| entry.own_billing_start());
        pack_terms(digest, start, overrides::records_of(db, digest)?, packed);
    }
    blocks::pack(db, after, packed)
}

/// A gateway replaces a client's terms whole, so a change to one part carries both.
fn pack_terms(
    digest: ClientId,
    billing_start: Option<String>,
    overrides: Vec<OverrideRecord>,
    packed: &mut ClientChanges,
) {
    let terms = TermsRecord {
        billing_start,
        overrides,
    };
    let has_any = terms != TermsRecord::default();
    packed.push_terms(digest, has_any.then_some(&terms));
}
