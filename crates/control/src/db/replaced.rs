//! The rows that an import has written over. Each table that it writes has a `replaced_*` twin.

use rusqlite::{Connection, Result, Statement, ToSql};

pub(super) const CLIENTS: ImportedTable = ImportedTable {
    name: "clients",
    key: "digest",
};
pub(super) const ACCOUNTS: ImportedTable = ImportedTable {
    name: "accounts",
    key: "name",
};

pub(super) struct ImportedTable {
    name: &'static str,
    key: &'static str,
}

impl ImportedTable {
    /// A statement that saves the row with a key, if there is one.
    pub(super) fn prepare_save<'a>(&self, db: &'a Connection) -> Result<Statement<'a>> {
        let ImportedTable { name, key } = self;
        db.prepare(&format!(
            "INSERT INTO replaced_{name} SELECT * FROM {name} WHERE {key} = ?"
        ))
    }

    /// Any other write to a row must call this, so that the older row is neither shown nor put back.
    pub(super) fn forget(&self, db: &Connection, value: impl ToSql) -> Result<()> {
        let ImportedTable { name, key } = self;
        let sql = format!("DELETE FROM replaced_{name} WHERE {key} = ?");
        db.prepare_cached(&sql)?.execute([value])?;
        Ok(())
    }

    /// Puts the first saved rows back.
    pub(super) fn restore_first(&self, db: &Connection, count: usize) -> Result<()> {
        let ImportedTable { name, key } = self;
        let sql = format!(
            "INSERT OR REPLACE INTO {name}
             SELECT * FROM replaced_{name} ORDER BY {key} LIMIT {count}"
        );
        db.execute(&sql, [])?;
        Ok(())
    }

    /// Drops the first saved rows, and returns how many.
    pub(super) fn forget_first(&self, db: &Connection, count: usize) -> Result<usize> {
        let ImportedTable { name, key } = self;
        let sql = format!(
            "DELETE FROM replaced_{name}
             WHERE {key} IN (SELECT {key} FROM replaced_{name} ORDER BY {key} LIMIT {count})"
        );
        db.execute(&sql, [])
    }

    /// Deletes some of the rows that an import has written, and returns how many.
    pub(super) fn delete_written(&self, db: &Connection, seq: i64, count: usize) -> Result<usize> {
        let ImportedTable { name, key } = self;
        let sql = format!(
            "DELETE FROM {name}
             WHERE {key} IN (SELECT {key} FROM {name} WHERE seq = ? LIMIT {count})"
        );
        db.execute(&sql, [seq])
    }
}
