//! A store in this process.

use std::sync::Arc;

use tollgate_core::{Operation, Time};
use tollgate_store::{Clock, Key, Store, Sweeper};

use crate::{Decision, Error, Request, Source};

pub(crate) struct Local {
    store: Arc<Store>,
    clock: Arc<Clock>,
    _sweeper: Option<Sweeper>,
}

impl Local {
    /// Over a store and a clock that the caller keeps, and sweeps.
    pub(crate) fn unswept(store: Arc<Store>, clock: Arc<Clock>) -> Local {
        Local {
            store,
            clock,
            _sweeper: None,
        }
    }

    pub(crate) fn new(max_bytes: usize) -> Local {
        let (store, clock) = (Arc::new(Store::new(max_bytes)), Arc::new(Clock::system()));
        // Without the thread, expired keys are still reclaimed at the memory cap.
        let sweeper = Sweeper::start(store.clone(), clock.clone());
        let sweeper =
            sweeper.inspect_err(|error| tracing::warn!(%error, "cannot start the sweeper thread"));
        Local {
            store,
            clock,
            _sweeper: sweeper.ok(),
        }
    }

    pub(crate) fn step<T>(&self, key: &[u8], step: impl FnOnce(&Store, Key, Time) -> T) -> T {
        step(&self.store, self.store.key(key), self.clock.now())
    }

    pub(crate) fn decide(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
        source: Source,
    ) -> Result<Decision, Error> {
        Ok(Decision::new(
            self.step(key, |store, key, now| {
                store.decide(key, operation, &request.core, now)
            })?,
            source,
        ))
    }
}
