//! A store in this process.

mod renewals;

use std::sync::Arc;
use std::time::Duration;

use tollgate_core::{InvalidLimit, Operation, Time};
use tollgate_store::{Clock, Key, KeyType, PlainCounter, Store, Sweeper};

pub(crate) use self::renewals::Renewals;
use crate::count::overflow;
use crate::ending::Ending;
use crate::request::millis;
use crate::schedule::ReservationName;
use crate::{Count, Decision, Error, FullDecision, KeyReport, Request, Source};

pub(crate) struct LocalStore {
    store: Arc<Store>,
    clock: Arc<Clock>,
    renewals: Arc<Renewals>,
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
            renewals: Renewals::on_system_clock(store.clone(), clock.clone()),
            store,
            clock,
            _sweeper: sweeper,
        }
    }

    /// A store whose owner sets the clock and removes expired keys.
    pub(crate) fn unswept(
        store: Arc<Store>,
        clock: Arc<Clock>,
        renewals: Arc<Renewals>,
    ) -> LocalStore {
        LocalStore {
            store,
            clock,
            renewals,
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

    /// It has the limits' statuses only if the request asks for them.
    pub(crate) fn decide_in_full(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
        source: Source,
    ) -> Result<FullDecision, Error> {
        if !request.core.wants_all() {
            let decision = self.decide(operation, key, request, source)?;
            return Ok(FullDecision::without_limits(decision));
        }
        let key = self.store.key(key);
        let now = self.clock.now();
        let full = self.store.decide_all(key, operation, &request.core, now)?;
        Ok(FullDecision::new(&full, source))
    }

    /// Renews a guard's reservation after `delay`, and from then on until [`LocalStore::release`].
    pub(crate) fn keep_renewed(&self, name: &ReservationName, lease: Duration, delay: Duration) {
        self.renewals.add(name, lease, delay);
    }

    /// Ends a guard's reservation.
    pub(crate) fn release(&self, name: &ReservationName, ending: &Ending) -> Result<bool, Error> {
        self.renewals.remove(name);
        let result = self.end(name, ending);
        if result.is_err() {
            // Costs that the store refuses must not keep the places taken.
            self.end(name, &Ending::Settle)?;
        }
        result
    }

    pub(crate) fn end(&self, name: &ReservationName, ending: &Ending) -> Result<bool, Error> {
        let key = self.store.key(&name.key);
        let now = self.clock.now();
        let ended = match ending {
            Ending::Settle => self.store.settle(key, &name.id, None, now),
            Ending::SettleWith(costs) => self.store.settle(key, &name.id, Some(&costs.core), now),
            Ending::Cancel => self.store.cancel(key, &name.id, now),
        };
        Ok(ended?)
    }

    pub(crate) fn renew(&self, name: &ReservationName, duration: Duration) -> Result<bool, Error> {
        let key = self.store.key(&name.key);
        let now = self.clock.now();
        Ok(self.store.renew(key, &name.id, millis(duration), now)?)
    }

    pub(crate) fn increment(
        &self,
        key: &[u8],
        amount: i64,
        expiry_ms: Option<u64>,
        source: Source,
    ) -> Result<Count, Error> {
        let now = self.clock.now();
        let add = |stored: &mut Option<PlainCounter>| {
            let old_value = stored.map_or(0, |counter| counter.value);
            let old_expiry = stored.and_then(|counter| counter.expires_at_ms);
            *stored = Some(PlainCounter {
                value: old_value.checked_add(amount).ok_or_else(overflow)?,
                expires_at_ms: old_expiry.or(expiry_ms.map(|ms| unix_ms(now) + ms)),
            });
            Ok(count_of(*stored, now, source))
        };
        self.store.update_plain(self.store.key(key), now, add)?
    }

    pub(crate) fn count(&self, key: &[u8], source: Source) -> Result<Count, Error> {
        let now = self.clock.now();
        let read = |stored: &mut Option<PlainCounter>| count_of(*stored, now, source);
        Ok(self.store.update_plain(self.store.key(key), now, read)?)
    }

    pub(crate) fn expire(&self, key: &[u8], expiry_ms: u64) -> Result<bool, Error> {
        let now = self.clock.now();
        let set = |stored: &mut Option<PlainCounter>| {
            if let Some(counter) = stored {
                counter.expires_at_ms = Some(unix_ms(now) + expiry_ms);
            }
            stored.is_some()
        };
        Ok(self.store.update_plain(self.store.key(key), now, set)?)
    }

    pub(crate) fn delete(&self, key: &[u8]) -> bool {
        self.store.delete(self.store.key(key), self.clock.now())
    }

    pub(crate) fn delete_prefixed(&self, prefix: &[u8]) -> u64 {
        let mut deleted = 0;
        for key in self.store.scan_all(self.clock.now()).flatten() {
            if key.starts_with(prefix) && self.delete(&key) {
                deleted += 1;
            }
        }
        deleted
    }

    /// Gives the milliseconds of ban that the key has left.
    pub(crate) fn ban(&self, key: &[u8], duration_ms: u64) -> Result<u64, InvalidLimit> {
        let key = self.key_of_limits(key)?;
        self.store.ban(key, duration_ms, self.clock.now())
    }

    pub(crate) fn unban(&self, key: &[u8]) -> Result<bool, InvalidLimit> {
        Ok(self.store.unban(self.key_of_limits(key)?, self.clock.now()))
    }

    pub(crate) fn reset(&self, key: &[u8], name: Option<&[u8]>) -> Result<u64, InvalidLimit> {
        let key = self.key_of_limits(key)?;
        Ok(self.store.reset(key, name, self.clock.now()) as u64)
    }

    pub(crate) fn inspect(&self, key: &[u8]) -> Result<KeyReport, InvalidLimit> {
        let key = self.key_of_limits(key)?;
        let now = self.clock.now();
        Ok(KeyReport::from_store(self.store.inspect(key, now), now))
    }

    /// Refuses a plain counter, as a node does.
    fn key_of_limits<'a>(&self, key: &'a [u8]) -> Result<Key<'a>, InvalidLimit> {
        let key = self.store.key(key);
        match self.store.key_type(key, self.clock.now()) {
            Some(KeyType::Plain) => Err(InvalidLimit::WrongType),
            Some(KeyType::Limits) | None => Ok(key),
        }
    }
}

fn count_of(counter: Option<PlainCounter>, now: Time, source: Source) -> Count {
    let expires_at_ms = counter.and_then(|counter| counter.expires_at_ms);
    let left_ms = expires_at_ms.map(|ms| ms.saturating_sub(unix_ms(now)));
    Count {
        value: counter.map_or(0, |counter| counter.value),
        expires_in: left_ms.map(Duration::from_millis),
        source,
    }
}

fn unix_ms(time: Time) -> u64 {
    time.0 / 1000
}
