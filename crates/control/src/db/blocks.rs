//! The table of blocks.

use ipnet::IpNet;
use rusqlite::types::Type;
use rusqlite::{Connection, Error, OptionalExtension, Result, Row, params};
use serde::Serialize;
use tollgate_rules::{BlockEnd, BlockTarget, ClientChanges, ClientId, Subject, SubjectKind};

use super::changes::Change;
use super::expiring::ExpiringTable;
use crate::time::Time;

pub(crate) const TABLE: ExpiringTable = ExpiringTable {
    name: "blocks",
    cleared_columns: "id = NULL, until = NULL, reason = NULL, created_by = NULL, created_at = NULL",
};

/// A block, as the API shows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Block {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) until: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    pub(crate) by: String,
    pub(crate) at: Time,
}

fn from_row(row: &Row) -> Result<Block> {
    Ok(Block {
        until: row.get("until")?,
        reason: row.get("reason")?,
        by: row.get("created_by")?,
        at: row.get("created_at")?,
    })
}

/// A block that has ended is not found.
pub(crate) fn get(db: &Connection, digest: ClientId) -> Result<Option<Block>> {
    db.prepare_cached("SELECT * FROM live_blocks WHERE digest = ?")?
        .query_row([digest.0], from_row)
        .optional()
}

pub(crate) fn put(db: &Connection, change: Change, subject: &Subject, block: &Block) -> Result<()> {
    // A network that is now given by its hashed id stays a network to gateways.
    let sql = "INSERT INTO blocks (digest, network, id, until, reason, created_by, created_at, seq)
               VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
               ON CONFLICT DO UPDATE SET network = coalesce(?2, network), id = ?3, until = ?4,
                   reason = ?5, created_by = ?6, created_at = ?7, seq = ?8";
    let is_network = matches!(subject.kind, SubjectKind::Network(_));
    let values = params![
        subject.digest.0,
        is_network.then_some(&subject.id),
        subject.id,
        block.until,
        block.reason,
        block.by,
        block.at,
        change.seq
    ];
    db.execute(sql, values)?;
    Ok(())
}

pub(crate) fn remove(db: &Connection, change: Change, digest: ClientId) -> Result<()> {
    let sql = TABLE.removal_sql("digest = ?2");
    db.execute(&sql, params![change.seq, digest.0])?;
    Ok(())
}

/// Moves each block whose id is now read differently to its new digest. Of two that meet, the
/// longer stays.
pub(crate) fn rehash(
    db: &Connection,
    change: Change,
    read_id: impl Fn(&str) -> Subject,
) -> Result<()> {
    let mut moved = Vec::new();
    let mut query = db.prepare("SELECT * FROM live_blocks")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let old_digest = ClientId(row.get("digest")?);
        let subject = read_id(row.get_ref("id")?.as_str()?);
        if subject.digest != old_digest {
            moved.push((old_digest, subject, from_row(row)?));
        }
    }
    for (old_digest, _, _) in &moved {
        remove(db, change, *old_digest)?;
    }
    for (_, subject, block) in &moved {
        let other = get(db, subject.digest)?;
        if other.is_none_or(|other| end_of(other.until) < end_of(block.until)) {
            put(db, change, subject, block)?;
        }
    }
    Ok(())
}

/// Adds the blocks that were written or removed after a change. With `None`, it adds all.
pub(crate) fn pack(
    db: &Connection,
    after: Option<Change>,
    changes: &mut ClientChanges,
) -> Result<()> {
    let rows = match after {
        Some(_) => "blocks INDEXED BY blocks_by_seq",
        None => "live_blocks",
    };
    let sql = format!("SELECT digest, network, id IS NOT NULL, until FROM {rows} WHERE seq > ?");
    let mut query = db.prepare(&sql)?;
    let mut rows = query.query([after.map_or(0, |change| change.seq)])?;
    while let Some(row) = rows.next()? {
        let target = match row.get_ref(1)?.as_str_or_null()? {
            Some(network) => network_target(network)?,
            None => BlockTarget::Id(ClientId(row.get(0)?)),
        };
        let is_present: bool = row.get(2)?;
        changes.push_block(target, is_present.then_some(end_of(row.get(3)?)));
    }
    Ok(())
}

fn network_target(text: &str) -> Result<BlockTarget> {
    match text.parse::<IpNet>() {
        Ok(network) => Ok(BlockTarget::Network(network.addr(), network.prefix_len())),
        Err(error) => Err(Error::FromSqlConversionFailure(1, Type::Text, error.into())),
    }
}

fn end_of(until: Option<Time>) -> BlockEnd {
    match until {
        Some(time) => BlockEnd::At(time.into()),
        None => BlockEnd::Never,
    }
}
