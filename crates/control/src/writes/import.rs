//! Writes every client of a file, or none, in short transactions. `db/imports.rs` says how.

use std::time::{Duration, Instant};

use parking_lot::MutexGuard;
use rusqlite::Connection;
use serde::Serialize;
use tollgate_rules::RuleSet;

use super::clients::check_client_count;
use crate::client_state::EntryView;
use crate::db::audit::{self, Action};
use crate::db::imports::{self, AccountWriter, ClientWriter, PendingImport};
use crate::db::{accounts, clients};
use crate::entry::Entry;
use crate::import::{self, ImportOptions, StagedFile, Upload};
use crate::problem::Problem;
use crate::roles::Caller;
use crate::service::Control;

/// How long an import writes before it commits, and lets other writes go first.
const TURN: Duration = Duration::from_millis(50);
/// An import that changes more clients has only its summary in the audit log, which it would fill.
const MAX_AUDITED_CLIENTS: i64 = 1000;

/// The result of an import, as the API shows it.
#[derive(Debug, Serialize)]
pub(crate) struct ImportSummary {
    /// The rows that have a client.
    imported: usize,
    /// The clients that were new or different.
    changed: i64,
    /// The rows that were left out for a blank cell.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<usize>,
}

impl Control {
    pub(crate) fn import_clients(
        &self,
        caller: &Caller,
        upload: Upload,
        options: &ImportOptions,
    ) -> Result<ImportSummary, Problem> {
        let active = self.active_rules();
        let file = import::stage(upload, options, &active.rules)?;
        let _writing = self.imports.lock_writing();
        let result = Import::begin(self, &file, &active.rules).and_then(|import| {
            import.write_rows()?;
            import.publish(caller)
        });
        // What is left is hidden, and the next import or start cleans it up.
        if let Err(problem) = clean_up(self) {
            tracing::warn!("cannot clean up after an import: {}", problem.detail);
        }
        result
    }
}

struct Import<'a> {
    control: &'a Control,
    file: &'a StagedFile,
    /// The rules that the file was checked against.
    rules: &'a RuleSet,
    pending: PendingImport,
}

impl<'a> Import<'a> {
    fn begin(
        control: &'a Control,
        file: &'a StagedFile,
        rules: &'a RuleSet,
    ) -> Result<Import<'a>, Problem> {
        clean_up(control)?;
        let pending = control.write(|db, change, _| Ok(imports::begin(db, change)?))?;
        Ok(Import {
            control,
            file,
            rules,
            pending,
        })
    }

    fn write_rows(&self) -> Result<(), Problem> {
        self.file.staging.read_clients(|entries| {
            in_turns(self.control, |db, deadline| {
                let mut writer = ClientWriter::new(db, self.pending)?;
                write_until(deadline, entries, |entry| {
                    self.write_client(db, &mut writer, entry)
                })
            })
        })?;
        self.file.staging.read_accounts(|accounts| {
            in_turns(self.control, |db, deadline| {
                let mut writer = AccountWriter::new(db, self.pending)?;
                write_until(deadline, accounts, |account| {
                    writer.write(&account.name, account.billing_start.as_deref())
                })
            })
        })
    }

    fn write_client(
        &self,
        db: &Connection,
        writer: &mut ClientWriter,
        mut entry: Entry,
    ) -> rusqlite::Result<()> {
        let old_row = writer.find(&entry)?;
        let old = old_row.as_ref().and_then(|row| row.entry.as_ref());
        if !self.file.has_billing_starts {
            entry.billing_start = old.and_then(|old| old.billing_start.clone());
        }
        if self.file.keeps_accounts {
            entry.assignment.account = old.and_then(|old| old.assignment.account.clone());
        }
        // The hashed form of an id would lose the rest of it.
        if let Some(old) = old
            && old.id != entry.id
            && self.rules.client_subject(&entry.id).is_hashed()
        {
            entry.id = old.id.clone();
        }
        let has_won = writer.write(&entry, old_row.as_ref())?;
        if has_won
            && let Some(account) = entry.account_to_update(old)
            && self.passes_start_on(db, &entry, old, account)?
        {
            let start = entry.billing_start.as_deref();
            self.file.staging.add_billing_start(account, start)?;
        }
        Ok(())
    }

    /// Whether an account takes a client's billing start, or its lack of one, that no row of the file
    /// has given it.
    fn passes_start_on(
        &self,
        db: &Connection,
        entry: &Entry,
        old: Option<&Entry>,
        account: &str,
    ) -> rusqlite::Result<bool> {
        if self.file.has_billing_starts {
            return Ok(entry.billing_start.is_none() || self.file.keeps_accounts);
        }
        let has_joined = old.is_some_and(|old| old.assignment.account != entry.assignment.account);
        Ok(has_joined && accounts::billing_start(db, account)?.is_none())
    }

    fn publish(&self, caller: &Caller) -> Result<ImportSummary, Problem> {
        let summary = self.control.write(|db, change, active| {
            self.check_still_fits(&active.rules)?;
            let changed = imports::publish(db, self.pending, change)?;
            check_client_count(clients::count(db)?)?;
            let summary = ImportSummary {
                imported: self.file.imported,
                changed,
                skipped: (self.file.skipped > 0).then_some(self.file.skipped),
            };
            self.record(db, caller, &summary, &active.rules)?;
            Ok(summary)
        })?;
        tracing::info!(changed = summary.changed, "clients written");
        Ok(summary)
    }

    fn record(
        &self,
        db: &Connection,
        caller: &Caller,
        summary: &ImportSummary,
        rules: &RuleSet,
    ) -> rusqlite::Result<()> {
        if summary.changed <= MAX_AUDITED_CLIENTS {
            for client in imports::changed_clients(db, self.pending)? {
                let record = audit::Entry::new(Action::Plan)
                    .client(rules.client_subject(&client.new.id).shown)
                    .from(client.old.map(EntryView::from))
                    .to(EntryView::from(client.new));
                audit::record(db, caller, record)?;
            }
        }
        audit::record(db, caller, audit::Entry::new(Action::Import).to(summary))
    }

    /// The rules may have changed since the file was checked.
    fn check_still_fits(&self, rules_now: &RuleSet) -> Result<(), Problem> {
        for tier in &self.file.tiers {
            if rules_now.check_assignment(tier, None).is_err() {
                let detail = format!("the rules lost the tier {tier:?} during this import");
                return Err(Problem::conflict(detail));
            }
        }
        if !rules_now.reads_ids_like(self.rules) {
            let detail = "the rules began to read ids differently during this import: try again";
            return Err(Problem::conflict(detail));
        }
        Ok(())
    }
}

fn clean_up(control: &Control) -> Result<(), Problem> {
    in_turns(control, |db, _| imports::clean_up_some(db))
}

/// Calls `write` in one transaction after another, until it says that it is done.
fn in_turns(
    control: &Control,
    mut write: impl FnMut(&Connection, Instant) -> rusqlite::Result<bool>,
) -> Result<(), Problem> {
    let mut writer = control.lock_writer();
    while !writer.transact(|db| write(db, Instant::now() + TURN))? {
        // An ordinary unlock would let this thread take the lock again before a waiter has woken.
        MutexGuard::bump(&mut writer);
    }
    Ok(())
}

/// Returns whether the rows have ended.
fn write_until<T>(
    deadline: Instant,
    rows: &mut dyn Iterator<Item = rusqlite::Result<T>>,
    mut write: impl FnMut(T) -> rusqlite::Result<()>,
) -> rusqlite::Result<bool> {
    for row in rows {
        write(row?)?;
        if Instant::now() >= deadline {
            return Ok(false);
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests;
