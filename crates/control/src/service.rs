//! The service's state, and the changes that can be made to it. These block.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::StatusCode;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::{Semaphore, watch};
use tollgate_client::Limiter;
use tollgate_rules::{ChangeId, Edition, RuleSet};

use crate::Tokens;
use crate::db::clients::{self, Entry};
use crate::db::versions::{self, Version};
use crate::db::{self, OpenError, Writer};
use crate::feed::Feed;
use crate::problem::{Outcome, Problem};

pub(crate) const MAX_CLIENTS: usize = 5_000_000;
/// What is served as version 0, until there are rules.
const NO_RULES: &str = "rules = []\n";

/// The rules in force.
pub(crate) struct Current {
    pub(crate) version: i64,
    pub(crate) text: String,
    pub(crate) rules: RuleSet,
    pub(crate) edition: Edition,
}

impl Current {
    /// All that can be refused is done here, before anything is written.
    fn compile(text: String) -> Outcome<Current> {
        let rules = RuleSet::parse(&text)?;
        Ok(Current {
            version: 0,
            edition: Edition::new(&text, &rules)?,
            text,
            rules,
        })
    }

    fn numbered(mut self, version: i64, mark: ChangeId) -> Arc<Current> {
        (self.version, self.edition.mark) = (version, mark);
        Arc::new(self)
    }

    fn read(db: &Connection) -> Outcome<Arc<Current>> {
        let (version, mark) = versions::last(db)?.unwrap_or_default();
        let text = versions::text(db, version)?.unwrap_or_else(|| NO_RULES.into());
        Ok(Current::compile(text)?.numbered(version, mark))
    }
}

/// The rules service.
pub struct Control {
    path: PathBuf,
    writer: Mutex<Writer>,
    /// Replaced only under the writer's lock.
    current: Mutex<Arc<Current>>,
    /// The last change, or none once the service is stopping.
    pub(crate) news: watch::Sender<Option<ChangeId>>,
    pub(crate) feed: Feed,
    /// Bounds the memory that imports hold.
    pub(crate) imports: Semaphore,
    pub(crate) tokens: Tokens,
    pub(crate) store: Option<Limiter>,
}

impl Control {
    /// Opens or makes the database. The console looks at `store`.
    pub fn open(
        path: &Path,
        tokens: Tokens,
        store: Option<Limiter>,
    ) -> Result<Arc<Control>, OpenError> {
        let open = || {
            let writer = Writer::open(path)?;
            let current = Current::read(&writer.connection).map_err(|problem| problem.detail)?;
            let news = watch::Sender::new(Some(db::last_mark(&writer.connection)?.unwrap_or(0)));
            let (writer, current, imports) = (writer.into(), current.into(), Semaphore::new(2));
            Ok(Control {
                path: path.into(),
                writer,
                current,
                news,
                feed: Feed::default(),
                imports,
                tokens,
                store,
            })
        };
        open().map(Arc::new).map_err(|cause| OpenError {
            path: path.into(),
            cause,
        })
    }

    /// Ends the gateways' streams, so that the server can stop.
    pub fn close(&self) {
        self.news.send_replace(None);
    }

    pub(crate) fn current(&self) -> Arc<Current> {
        self.current.lock().clone()
    }

    pub(crate) fn reader(&self) -> Outcome<Connection> {
        Ok(db::reader(&self.path)?)
    }

    fn announce(&self, mark: ChangeId) {
        self.news.send_modify(|news| *news = news.and(Some(mark)));
    }

    /// Puts rules in force, if the version that they replace is one that the writer `expects`.
    pub(crate) fn set_rules(
        &self,
        text: String,
        restored_from: Option<i64>,
        expects: impl Fn(i64) -> bool,
    ) -> Outcome<Version> {
        let (mut writer, before) = (self.writer.lock(), self.current());
        if !expects(before.version) {
            let detail = format!(
                "the rules have changed since they were read: version {} is in force",
                before.version
            );
            return Err(Problem::new(StatusCode::PRECONDITION_FAILED, detail));
        }
        let next = Current::compile(text)?;
        let rules = &next.rules;
        let (version, mark) = writer.change(|db, change| {
            for tier in before
                .rules
                .tiers()
                .filter(|tier| rules.member(tier, None).is_err())
            {
                if let count @ 1.. = clients::count_in_tier(db, tier)? {
                    let detail = format!(
                        "these rules have no tier {tier:?}, and clients still have it: {count}"
                    );
                    return Err(Problem::new(StatusCode::CONFLICT, detail));
                }
            }
            if before.rules.reads_credentials() != rules.reads_credentials() {
                clients::rehash(db, change, |id| rules.client_id(id))?;
            }
            Ok(versions::add(db, change, &next.text, restored_from)?)
        })?;
        tracing::info!(
            version = version.version,
            rules = rules.rules().len(),
            "rules changed"
        );
        *self.current.lock() = next.numbered(version.version, mark);
        self.announce(mark);
        Ok(version)
    }

    /// Writes the entries that `read` makes under the rules in force, and gives how many differed.
    pub(crate) fn set_clients(
        &self,
        read: impl FnOnce(&RuleSet) -> Outcome<Vec<Entry>>,
    ) -> Outcome<usize> {
        let mut writer = self.writer.lock();
        let entries = read(&self.current().rules)?;
        let (changed, mark) = writer.change(|db, change| {
            let changed = clients::put(db, change, &entries)?;
            if clients::count(db)? > MAX_CLIENTS as i64 {
                return Err(Problem::new(
                    StatusCode::CONFLICT,
                    format_args!("there may be {MAX_CLIENTS} clients at most"),
                ));
            }
            Ok(changed)
        })?;
        tracing::info!(changed, "clients written");
        self.announce(mark);
        Ok(changed)
    }

    pub(crate) fn remove_client(&self, id: &str) -> Outcome<()> {
        let (mut writer, digest) = (self.writer.lock(), self.current().rules.client_id(id));
        let ((), mark) = writer.change(|db, change| {
            clients::remove(db, change, digest)?
                .then_some(())
                .ok_or_else(no_entry)
        })?;
        tracing::info!("a client was removed");
        self.announce(mark);
        Ok(())
    }
}

pub(crate) fn no_entry() -> Problem {
    Problem::new(
        StatusCode::NOT_FOUND,
        "the service has no entry for this client",
    )
}
