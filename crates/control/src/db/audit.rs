//! The audit log: who changed what, when, from what and to what.

use rusqlite::types::{ToSql, Type};
use rusqlite::{Connection, Error, Result, Row, params};
use serde::Serialize;
use serde_json::Value;

use crate::roles::Caller;

/// The oldest entry goes when there are more.
const KEPT_ENTRIES: i64 = 1_000_000;

/// The kinds of change.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// A new version of the rules.
    Rules,
    Restore,
    /// A client's entry was written.
    Plan,
    /// A client's entry was removed.
    Remove,
    Import,
    /// An override was set, or removed if there is no `to`.
    Override,
    Block,
    Unblock,
    Reset,
    Ban,
    Unban,
}

impl Action {
    pub(crate) const ALL: [Action; 11] = [
        Action::Rules,
        Action::Restore,
        Action::Plan,
        Action::Remove,
        Action::Import,
        Action::Override,
        Action::Block,
        Action::Unblock,
        Action::Reset,
        Action::Ban,
        Action::Unban,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Action::Rules => "rules",
            Action::Restore => "restore",
            Action::Plan => "plan",
            Action::Remove => "remove",
            Action::Import => "import",
            Action::Override => "override",
            Action::Block => "block",
            Action::Unblock => "unblock",
            Action::Reset => "reset",
            Action::Ban => "ban",
            Action::Unban => "unban",
        }
    }
}

/// A change to record, as in `Entry::new(Action::Plan).client(id).from(old).to(new)`.
pub(crate) struct Entry {
    action: Action,
    client: Option<String>,
    rule: Option<String>,
    from: Option<String>,
    to: Option<String>,
}

impl Entry {
    pub(crate) fn new(action: Action) -> Entry {
        Entry {
            action,
            client: None,
            rule: None,
            from: None,
            to: None,
        }
    }

    /// The id must be as the console shows it, and so never the full value of a hashed source.
    pub(crate) fn client(mut self, shown_id: impl Into<String>) -> Entry {
        self.client = Some(shown_id.into());
        self
    }

    pub(crate) fn rule(mut self, name: impl Into<String>) -> Entry {
        self.rule = Some(name.into());
        self
    }

    /// `None` says that there was nothing before.
    pub(crate) fn from(mut self, old: impl Serialize) -> Entry {
        self.from = to_json(old);
        self
    }

    /// `None` says that there is nothing now.
    pub(crate) fn to(mut self, new: impl Serialize) -> Entry {
        self.to = to_json(new);
        self
    }
}

fn to_json(value: impl Serialize) -> Option<String> {
    let value = serde_json::json!(value);
    if value.is_null() {
        return None;
    }
    Some(value.to_string())
}

/// Call it in the transaction that makes the change, so that neither is kept without the other.
pub(crate) fn record(db: &Connection, caller: &Caller, entry: Entry) -> Result<()> {
    let sql = "INSERT INTO audit (user, action, client, rule, old_value, new_value)
               VALUES (?, ?, ?, ?, ?, ?) RETURNING id";
    let values = params![
        caller.name,
        entry.action.name(),
        entry.client,
        entry.rule,
        entry.from,
        entry.to
    ];
    let id: i64 = db.query_row(sql, values, |row| row.get(0))?;
    db.execute("DELETE FROM audit WHERE id <= ?", [id - KEPT_ENTRIES])?;
    Ok(())
}

/// An entry, as the API shows it.
#[derive(Serialize)]
pub(crate) struct RecordedEntry {
    pub(crate) id: i64,
    time: String,
    user: String,
    action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    client: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Value>,
}

/// Which entries to list.
pub(crate) struct Filter {
    pub(crate) client: Option<ClientSpellings>,
    pub(crate) user: Option<String>,
    pub(crate) action: Option<Action>,
    pub(crate) before: i64,
}

/// The ways in which entries may spell one client's id.
pub(crate) struct ClientSpellings {
    /// Entries from before its source was hashed have this.
    pub(crate) typed: [String; 2],
    pub(crate) shown: [String; 2],
    pub(crate) ignores_case: bool,
}

/// Newest first.
pub(crate) fn list(db: &Connection, filter: &Filter, limit: u32) -> Result<Vec<RecordedEntry>> {
    let mut sql = String::from("SELECT * FROM audit");
    let mut values: Vec<&dyn ToSql> = Vec::new();
    if let Some(ids) = &filter.client {
        // SQLite may otherwise prefer the index on users, of whom one can have every entry.
        sql += " INDEXED BY audit_by_client WHERE client COLLATE NOCASE IN (?1, ?2, ?3, ?4)";
        if !ids.ignores_case {
            sql += " AND client IN (?1, ?2, ?3, ?4)";
        }
        sql += " AND client IS NOT NULL AND id < ?";
        for id in ids.typed.iter().chain(&ids.shown) {
            values.push(id);
        }
    } else {
        sql += " WHERE id < ?";
    }
    values.push(&filter.before);
    if let Some(user) = &filter.user {
        sql += " AND user = ?";
        values.push(user);
    }
    let action = filter.action.map(Action::name);
    if let Some(action) = &action {
        sql += " AND action = ?";
        values.push(action);
    }
    sql += &format!(" ORDER BY id DESC LIMIT {limit}");
    db.prepare(&sql)?
        .query_map(&values[..], entry_from_row)?
        .collect()
}

fn entry_from_row(row: &Row) -> Result<RecordedEntry> {
    Ok(RecordedEntry {
        id: row.get(0)?,
        time: row.get(1)?,
        user: row.get(2)?,
        action: row.get(3)?,
        client: row.get(4)?,
        rule: row.get(5)?,
        from: json_column(row, 6)?,
        to: json_column(row, 7)?,
    })
}

fn json_column(row: &Row, index: usize) -> Result<Option<Value>> {
    let Some(text) = row.get_ref(index)?.as_str_or_null()? else {
        return Ok(None);
    };
    serde_json::from_str(text)
        .map_err(|error| Error::FromSqlConversionFailure(index, Type::Text, error.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_loses_only_its_oldest_entry() {
        let db = Connection::open_in_memory().unwrap();
        db.execute_batch(include_str!("schema/audit.sql")).unwrap();
        for id in [1, 2, KEPT_ENTRIES] {
            let sql = "INSERT INTO audit (id, user, action) VALUES (?, 'on-call', 'plan')";
            db.execute(sql, [id]).unwrap();
        }
        record(&db, &Caller::admin_token(), Entry::new(Action::Rules)).unwrap();

        let everything = Filter {
            client: None,
            user: None,
            action: None,
            before: i64::MAX,
        };
        let entries = list(&db, &everything, 10).unwrap();
        let ids: Vec<i64> = entries.iter().map(|entry| entry.id).collect();
        assert_eq!(ids, [KEPT_ENTRIES + 1, KEPT_ENTRIES, 2]);
    }
}
