//! Lists the clients that have an entry, an override or a block, in the order of their ids.
//!
//! Each listing reads every entry. An index on ids would be written in random order by an import,
//! which would then write a hundred times as much.

use std::collections::BTreeMap;

use rusqlite::{Connection, Result, Row, named_params};
use tollgate_rules::ClientId;

use super::accounts;
use super::blocks::{self, Block};
use super::clients;
use super::overrides::{self, Override};

/// The clients that have only an override or a block, with the columns of an entry.
const WITHOUT_ENTRY: &str = "
    SELECT digest, min(id) AS id, NULL AS tier, NULL AS account, NULL AS billing_start
    FROM (SELECT digest, id FROM live_overrides UNION ALL SELECT digest, id FROM live_blocks) AS own
    WHERE (SELECT tier FROM current_clients WHERE digest = own.digest) IS NULL
    GROUP BY digest";

/// Which clients to list.
pub(crate) struct Filter {
    pub(crate) search: Option<Search>,
    pub(crate) tier: Option<String>,
    pub(crate) has: Option<Has>,
    pub(crate) after: Option<Cursor>,
}

pub(crate) struct Search {
    /// A part of an id or an account. The case of ASCII letters does not matter.
    pub(crate) text: String,
    /// The client that the whole text names, which may be spelled in another way.
    pub(crate) digest: ClientId,
}

#[derive(Clone, Copy)]
pub(crate) enum Has {
    Override,
    Block,
}

/// A place in the order. The digest tells a client from an account or a network of the same name.
pub(crate) struct Cursor {
    pub(crate) id: String,
    pub(crate) digest: ClientId,
}

pub(crate) struct ListedClient {
    pub(crate) digest: ClientId,
    pub(crate) id: String,
    /// A client with no entry has none.
    pub(crate) tier: Option<String>,
    pub(crate) account: Option<String>,
    pub(crate) billing_start: Option<String>,
    pub(crate) overrides: BTreeMap<String, Override>,
    pub(crate) block: Option<Block>,
}

/// How many clients a listing with no filter has.
pub(crate) fn total(db: &Connection) -> Result<i64> {
    let sql = format!("SELECT count(*) FROM ({WITHOUT_ENTRY})");
    let without_entry: i64 = db.query_row(&sql, [], |row| row.get(0))?;
    Ok(clients::count(db)? + without_entry)
}

pub(crate) fn for_each<E: From<rusqlite::Error>>(
    db: &Connection,
    filter: &Filter,
    limit: Option<u32>,
    mut visit: impl FnMut(ListedClient) -> Result<(), E>,
) -> Result<(), E> {
    let conditions = conditions_of(filter);
    let mut statement = db.prepare(&format!(
        "SELECT digest, id, tier, account, billing_start FROM current_clients
         WHERE {conditions} AND tier IS NOT NULL
         UNION ALL
         SELECT * FROM ({WITHOUT_ENTRY}) WHERE {conditions}
         ORDER BY id, digest LIMIT :limit"
    ))?;
    let search = filter.search.as_ref();
    let after = filter.after.as_ref();
    let values = named_params! {
        ":pattern": search.map(|search| like_pattern(&search.text)),
        ":digest": search.map(|search| search.digest.0),
        ":tier": filter.tier,
        ":after_id": after.map(|cursor| &cursor.id),
        ":after_digest": after.map(|cursor| cursor.digest.0),
        ":limit": limit.map_or(i64::MAX, i64::from),
    };
    let mut used = values.to_vec();
    used.retain(|(name, _)| matches!(statement.parameter_index(name), Ok(Some(_))));
    let mut rows = statement.query(used.as_slice())?;
    while let Some(row) = rows.next()? {
        visit(read_client(db, row)?)?;
    }
    Ok(())
}

/// The cheap ones come first.
fn conditions_of(filter: &Filter) -> String {
    let mut conditions = vec!["TRUE"];
    match filter.has {
        Some(Has::Override) => conditions.push("digest IN (SELECT digest FROM live_overrides)"),
        Some(Has::Block) => conditions.push("digest IN (SELECT digest FROM live_blocks)"),
        None => {}
    }
    if filter.tier.is_some() {
        conditions.push("tier = :tier");
    }
    if filter.after.is_some() {
        conditions.push("(id, digest) > (:after_id, :after_digest)");
    }
    if filter.search.is_some() {
        // A call of LIKE is slow even on NULL.
        conditions.push(
            r"(id LIKE :pattern ESCAPE '\'
               OR (account IS NOT NULL AND account LIKE :pattern ESCAPE '\')
               OR digest = :digest)",
        );
    }
    conditions.join(" AND ")
}

fn like_pattern(text: &str) -> String {
    let literal = text
        .replace('\\', r"\\")
        .replace('%', r"\%")
        .replace('_', r"\_");
    format!("%{literal}%")
}

fn read_client(db: &Connection, row: &Row) -> Result<ListedClient> {
    let digest = ClientId(row.get(0)?);
    let account: Option<String> = row.get(3)?;
    Ok(ListedClient {
        digest,
        id: row.get(1)?,
        tier: row.get(2)?,
        billing_start: accounts::start_in_force(db, account.as_deref(), row.get(4)?)?,
        account,
        overrides: overrides::get(db, digest)?,
        block: blocks::get(db, digest)?,
    })
}
