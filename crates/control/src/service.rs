//! The service's state, and the way in which it is written. The methods that use the database block.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rusqlite::{Connection, Transaction};
use tokio::sync::watch;
use tollgate_client::Limiter;
use tollgate_rules::ChangeId;

use crate::active_rules::ActiveRules;
use crate::db::changes::{self, Change};
use crate::db::connection::{self, Writer};
use crate::error::{OpenError, OpenErrorKind};
use crate::feed_cache::FeedCache;
use crate::gateways::Gateways;
use crate::history::History;
use crate::import_queue::ImportQueue;
use crate::problem::Problem;
use crate::tokens::Tokens;

/// What is announced as the latest change of a database that has had none.
const NO_CHANGE: ChangeId = 0;

/// What the gateways' event streams are told.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Announcement {
    LatestChange(ChangeId),
    Stopping,
}

/// The rules service.
pub struct Control {
    path: PathBuf,
    writer: Mutex<Writer>,
    /// It is replaced only while `writer` is locked.
    active_rules: Mutex<Arc<ActiveRules>>,
    pub(crate) announcements: watch::Sender<Announcement>,
    pub(crate) feed_cache: FeedCache,
    pub(crate) gateways: Gateways,
    pub(crate) history: History,
    pub(crate) imports: ImportQueue,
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
            gateways: Gateways::default(),
            history: History::open(path)?,
            imports: ImportQueue::default(),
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

    /// Where temporary files go. The system's folder for them may be in memory, or read-only.
    pub(crate) fn folder(&self) -> &Path {
        connection::folder_of(&self.path)
    }

    /// Waits for the writer. Most writes need only [`Control::write`].
    pub(crate) fn lock_writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock()
    }

    /// Runs `write` as one change, and tells gateways of it. An error rolls all of it back.
    /// The rules that `write` is given stay in force until it has been committed.
    pub(crate) fn write<T>(
        &self,
        write: impl FnOnce(&Transaction, Change, &ActiveRules) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let mut writer = self.lock_writer();
        let active = self.active_rules();
        let committed = writer.commit(|db, change| write(db, change, &active))?;
        self.announce(committed.change_id);
        Ok(committed.value)
    }

    /// Takes rules that have been saved. The caller still has the writer.
    pub(crate) fn put_in_force(&self, rules: ActiveRules) {
        let change_id = rules.published.change_id;
        *self.active_rules.lock() = Arc::new(rules);
        self.announce(change_id);
    }
}
