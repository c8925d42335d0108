//! The service's state, and the writes to it. The methods that use the database block.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use serde::Serialize;
use tokio::sync::{Semaphore, watch};
use tollgate_client::Limiter;
use tollgate_rules::{ChangeId, TierAssignment};

use crate::active_rules::ActiveRules;
use crate::db::connection::{self, Writer};
use crate::db::versions::{self, VersionSummary};
use crate::db::{changes, clients};
use crate::entry::{Entry, MAX_CLIENTS};
use crate::error::{OpenError, OpenErrorKind};
use crate::feed_cache::FeedCache;
use crate::import;
use crate::problem::Problem;
use crate::refusals;
use crate::tokens::Tokens;

/// Each import holds its whole file in memory.
const MAX_CONCURRENT_IMPORTS: usize = 2;
/// What is announced as the latest change of a database that has had none.
const NO_CHANGE: ChangeId = 0;

/// What the gateways' event streams are told.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Announcement {
    LatestChange(ChangeId),
    Stopping,
}

/// The result of an import, as the API shows it.
#[derive(Serialize)]
pub(crate) struct ImportSummary {
    /// The rows in the file.
    imported: usize,
    /// The clients that were new or different.
    changed: usize,
}

/// The rules service.
pub struct Control {
    path: PathBuf,
    writer: Mutex<Writer>,
    /// It is replaced only while `writer` is locked.
    active_rules: Mutex<Arc<ActiveRules>>,
    pub(crate) announcements: watch::Sender<Announcement>,
    pub(crate) feed_cache: FeedCache,
    pub(crate) import_permits: Arc<Semaphore>,
    pub(crate) tokens: Tokens,
    pub(crate) store: Option<Limiter>,
}

impl Control {
    /// Opens the database, or creates it. The console shows the traffic and counters of `store`.
    pub fn open(
        path: &Path,
        tokens: Tokens,
        store: Option<Limiter>,
    ) -> Result<Arc<Control>, OpenError> {
        match Control::load(path, tokens, store) {
            Ok(control) => Ok(Arc::new(control)),
            Err(kind) => Err(OpenError {
                path: path.into(),
                kind,
            }),
        }
    }

    fn load(path: &Path, tokens: Tokens, store: Option<Limiter>) -> Result<Control, OpenErrorKind> {
        let writer = Writer::open(path)?;
        let active_rules = ActiveRules::load(&writer.connection)?;
        let latest_change = match changes::latest(&writer.connection)? {
            Some(change) => change.id,
            None => NO_CHANGE,
        };
        Ok(Control {
            path: path.into(),
            writer: Mutex::new(writer),
            active_rules: Mutex::new(Arc::new(active_rules)),
            announcements: watch::Sender::new(Announcement::LatestChange(latest_change)),
            feed_cache: FeedCache::default(),
            import_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_IMPORTS)),
            tokens,
            store,
        })
    }

    /// Ends the gateways' event streams, so that the server can stop.
    pub fn close(&self) {
        self.announcements.send_replace(Announcement::Stopping);
    }

    /// Whether [`Control::close`] has been called.
    pub fn is_closed(&self) -> bool {
        *self.announcements.borrow() == Announcement::Stopping
    }

    fn announce(&self, change_id: ChangeId) {
        self.announcements.send_modify(|announcement| {
            if *announcement != Announcement::Stopping {
                *announcement = Announcement::LatestChange(change_id);
            }
        });
    }

    pub(crate) fn active_rules(&self) -> Arc<ActiveRules> {
        self.active_rules.lock().clone()
    }

    pub(crate) fn open_reader(&self) -> rusqlite::Result<Connection> {
        connection::open_reader(&self.path)
    }

    /// Saves a new version and puts it in force, if `may_replace` accepts the version in force.
    pub(crate) fn set_rules(
        &self,
        text: String,
        restored_from: Option<i64>,
        may_replace: impl Fn(i64) -> bool,
    ) -> Result<VersionSummary, Problem> {
        let mut writer = self.writer.lock();
        let old = self.active_rules();
        if !may_replace(old.version) {
            return Err(refusals::stale_version(old.version));
        }
        let new = ActiveRules::compile(text)?;
        let committed = writer.commit::<_, Problem>(|db, change| {
            let conflicts = refusals::conflicts_with_clients(db, &old.rules, &new.rules)?;
            if let Some(conflict) = conflicts.into_iter().next() {
                return Err(conflict);
            }
            if !old.rules.reads_ids_like(&new.rules) {
                clients::rehash(db, change, |id| new.rules.client_id(id))?;
            }
            Ok(versions::add(db, change, &new.text, restored_from)?)
        })?;
        let version = committed.value.version;
        tracing::info!(version, rules = new.rules.rules().len(), "rules changed");
        *self.active_rules.lock() = Arc::new(new.saved_as(version, committed.change_id));
        self.announce(committed.change_id);
        Ok(committed.value)
    }

    /// Returns the assignment as it is stored, with the tier spelled as in the rules.
    pub(crate) fn put_client(
        &self,
        id: &str,
        tier: &str,
        account: Option<&str>,
    ) -> Result<TierAssignment, Problem> {
        // The lock comes first, so that the rules cannot change between the check and the write.
        let mut writer = self.writer.lock();
        let active = self.active_rules();
        let entry = Entry::new(&active.rules, id, tier, account).map_err(Problem::bad_request)?;
        self.write_entries(&mut writer, std::slice::from_ref(&entry))?;
        Ok(entry.assignment)
    }

    /// Writes every client of a CSV file, or none.
    pub(crate) fn import_clients(&self, csv: &str) -> Result<ImportSummary, Problem> {
        let mut writer = self.writer.lock();
        let entries = import::read_clients(csv, &self.active_rules().rules)?;
        let changed = self.write_entries(&mut writer, &entries)?;
        Ok(ImportSummary {
            imported: entries.len(),
            changed,
        })
    }

    /// Returns how many entries were new or different.
    fn write_entries(&self, writer: &mut Writer, entries: &[Entry]) -> Result<usize, Problem> {
        let committed = writer.commit(|db, change| {
            let changed = clients::put(db, change, entries)?;
            if clients::count(db)? > MAX_CLIENTS as i64 {
                let detail = format!("there may be {MAX_CLIENTS} clients at most");
                return Err(Problem::conflict(detail));
            }
            Ok(changed)
        })?;
        let changed = committed.value;
        tracing::info!(changed, "clients written");
        self.announce(committed.change_id);
        Ok(changed)
    }

    pub(crate) fn remove_client(&self, id: &str) -> Result<(), Problem> {
        let mut writer = self.writer.lock();
        let digest = self.active_rules().rules.client_id(id);
        let committed = writer.commit(|db, change| {
            let was_present = clients::remove(db, change, digest)?;
            if !was_present {
                return Err(client_not_found());
            }
            Ok(())
        })?;
        tracing::info!("a client was removed");
        self.announce(committed.change_id);
        Ok(())
    }
}

pub(crate) fn client_not_found() -> Problem {
    Problem::not_found("the service has no entry for this client")
}
