//! The clients that have been given a tier.

use rusqlite::{Connection, OptionalExtension, Result, params};
use tollgate_rules::{ClientId, Entries, TierAssignment};

use super::Change;

/// A client's entry, checked.
pub(crate) struct Entry {
    pub(crate) digest: ClientId,
    pub(crate) id: String,
    pub(crate) member: TierAssignment,
}

pub(crate) fn get(db: &Connection, digest: ClientId) -> Result<Option<TierAssignment>> {
    let get = "SELECT tier, account FROM clients WHERE digest = ? AND tier IS NOT NULL";
    db.query_row(get, [digest.0], |row| {
        Ok(TierAssignment {
            tier: row.get(0)?,
            account: row.get(1)?,
        })
    })
    .optional()
}

/// Gives how many were new or different. The others are not sent to the gateways again.
pub(crate) fn put(db: &Connection, change: Change, entries: &[Entry]) -> Result<usize> {
    let mut put = db.prepare(
        "INSERT INTO clients (digest, id, tier, account, seq) VALUES (?1, ?2, ?3, ?4, ?5)
         ON CONFLICT DO UPDATE SET id = ?2, tier = ?3, account = ?4, seq = ?5 WHERE tier IS NOT ?3 OR account IS NOT ?4",
    )?;
    let put = |Entry { digest, id, member }: &Entry| {
        put.execute(params![
            digest.0,
            id,
            member.tier,
            member.account,
            change.seq
        ])
    };
    entries.iter().map(put).sum()
}

/// Says whether it was there.
pub(crate) fn remove(db: &Connection, change: Change, digest: ClientId) -> Result<bool> {
    let remove = "UPDATE clients SET id = NULL, tier = NULL, account = NULL, seq = ? WHERE digest = ? AND tier IS NOT NULL";
    Ok(db.execute(remove, params![change.seq, digest.0])? > 0)
}

/// Moves the clients whose ids may begin with a scheme, such as `Bearer`, to what they now hash to.
pub(crate) fn rehash(
    db: &Connection,
    change: Change,
    hash: impl Fn(&str) -> ClientId,
) -> Result<()> {
    let mut query =
        db.prepare("SELECT digest, id, tier, account FROM clients WHERE id LIKE '% %'")?;
    let entries = query.query_map([], |row| {
        let member = TierAssignment {
            tier: row.get(2)?,
            account: row.get(3)?,
        };
        Ok(Entry {
            digest: ClientId(row.get(0)?),
            id: row.get(1)?,
            member,
        })
    });
    let mut entries = entries?.collect::<Result<Vec<_>>>()?;
    for entry in &mut entries {
        remove(
            db,
            change,
            std::mem::replace(&mut entry.digest, hash(&entry.id)),
        )?;
    }
    put(db, change, &entries).map(drop)
}

/// Written so that it counts the pages of two indexes, and reads no row.
pub(crate) fn count(db: &Connection) -> Result<i64> {
    db.query_row(
        "SELECT (SELECT count(*) FROM clients) - (SELECT count(*) FROM clients WHERE tier IS NULL)",
        [],
        |row| row.get(0),
    )
}

pub(crate) fn count_in_tier(db: &Connection, tier: &str) -> Result<i64> {
    db.query_row(
        "SELECT count(*) FROM clients WHERE tier = ?",
        [tier],
        |row| row.get(0),
    )
}

/// Those that changed after `seq`, or all.
pub(crate) fn changed(db: &Connection, seq: Option<i64>) -> Result<Entries> {
    let filter = if seq.is_some() {
        "INDEXED BY clients_by_seq WHERE seq > ?"
    } else {
        "WHERE tier IS NOT NULL"
    };
    let mut query = db.prepare(&format!(
        "SELECT digest, tier, account FROM clients {filter}"
    ))?;
    let (mut rows, mut entries) = (
        query.query(rusqlite::params_from_iter(seq))?,
        Entries::default(),
    );
    while let Some(row) = rows.next()? {
        let (tier, account) = (
            row.get_ref(1)?.as_str_or_null()?,
            row.get_ref(2)?.as_str_or_null()?,
        );
        entries.push(ClientId(row.get(0)?), tier.map(|tier| (tier, account)));
    }
    Ok(entries)
}
