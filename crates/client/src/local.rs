//! A store in this process.

use std::sync::Arc;

use tollgate_core::{InvalidLimit, Operation};
use tollgate_store::{Clock, Store, Sweeper};

use crate::{Decision, Error, KeyReport, Request, Source};

pub(crate) struct LocalStore {
    store: Arc<Store>,
    clock: Arc<Clock>,
    _sweeper: Option<Sweeper>,
}

impl LocalStore {
    /// A store on the system's clock, with a thread that removes expired keys.
    pub(crate) fn start(max_bytes: usize) -> LocalStore {
        let store = Arc::new(Store::new(max_bytes));
        let clock = Arc::new(Clock::system());
        let sweeper = match Sweeper::start(store.clone(), clock.clone()) {
            Ok(sweeper) => Some(sweeper),
            Err(error) => {
                // Expired keys are still reclaimed at the memory cap.
                tracing::warn!(%error, "cannot start the sweeper thread");
                None
            }
        };
        LocalStore {
            store,
            clock,
            _sweeper: sweeper,
        }
    }

    /// A store whose owner sets the clock and removes expired keys.
    pub(crate) fn unswept(store: Arc<Store>, clock: Arc<Clock>) -> LocalStore {
        LocalStore {
            store,
            clock,
            _sweeper: None,
        }
    }

    pub(crate) fn decide(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
        source: Source,
    ) -> Result<Decision, Error> {
        let key = self.store.key(key);
        let now = self.clock.now();
        let decision = self.store.decide(key, operation, &request.core, now)?;
        Ok(Decision::new(decision, source))
    }

    /// Gives the milliseconds of ban that the key has left.
    pub(crate) fn ban(&self, key: &[u8], duration_ms: u64) -> Result<u64, InvalidLimit> {
        let key = self.store.key(key);
        self.store.ban(key, duration_ms, self.clock.now())
    }

    pub(crate) fn unban(&self, key: &[u8]) -> bool {
        self.store.unban(self.store.key(key), self.clock.now())
    }

    pub(crate) fn reset(&self, key: &[u8]) -> u64 {
        let key = self.store.key(key);
        self.store.reset(key, None, self.clock.now()) as u64
    }

    pub(crate) fn inspect(&self, key: &[u8]) -> KeyReport {
        let now = self.clock.now();
        KeyReport::from_store(self.store.inspect(self.store.key(key), now), now)
    }
}
