//! A store in this process whose time is set by hand.

use std::fmt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use tollgate_core::Time;
use tollgate_store::{Clock, Store};

use crate::local::{LocalStore, Renewals};
use crate::{FailurePolicy, Limiter};

/// A store in this process whose clock moves only when it is set: for tests, and for replaying
/// recorded traffic. Its time starts at the Unix epoch.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
/// # use std::time::{Duration, UNIX_EPOCH};
/// # use tollgate_client::{Limit, ManualStore};
/// let store = ManualStore::new(16 << 20);
/// let limiter = store.limiter();
/// let limit: Limit = "1/h log".parse()?;
/// assert!(limiter.hit("ann", &limit).await?.allowed);
/// assert!(!limiter.hit("ann", &limit).await?.allowed);
///
/// assert!(store.set_time(UNIX_EPOCH + Duration::from_secs(3600)));
/// assert_eq!(store.sweep(), 0);
/// assert!(limiter.hit("ann", &limit).await?.allowed);
/// # Ok(()) }
/// ```
pub struct ManualStore {
    store: Arc<Store>,
    clock: Arc<Clock>,
    renewals: Arc<Renewals>,
}

impl ManualStore {
    /// A store that evicts keys past `max_memory` bytes. Less than 1 MiB counts as 1 MiB.
    pub fn new(max_memory: usize) -> ManualStore {
        let store = Arc::new(Store::new(max_memory.max(1 << 20)));
        let clock = Arc::new(Clock::manual());
        ManualStore {
            renewals: Renewals::on_manual_clock(store.clone(), clock.clone()),
            store,
            clock,
        }
    }

    /// A limiter that counts here. Its calls never wait, so they need no runtime.
    pub fn limiter(&self) -> Limiter {
        let store = self.store.clone();
        let clock = self.clock.clone();
        let renewals = self.renewals.clone();
        let local = move || LocalStore::unswept(store, clock, renewals);
        Limiter::new(None, local, FailurePolicy::Open)
    }

    /// Moves the clock, and says whether it could. It cannot go back, or past the year 2199.
    ///
    /// A [`Reservation`](crate::Reservation) that is alive stays held, however far the clock moves.
    pub fn set_time(&self, time: SystemTime) -> bool {
        let Ok(since_epoch) = time.duration_since(UNIX_EPOCH) else {
            return false;
        };
        let micros = u64::try_from(since_epoch.as_micros()).unwrap_or(u64::MAX);
        self.renewals.move_clock(Time(micros))
    }

    /// Frees the memory of expired keys, and gives how many keys are left.
    pub fn sweep(&self) -> u64 {
        self.store.sweep(self.clock.now());
        self.store.stats().keys
    }

    /// How many keys have been evicted for want of memory.
    pub fn evicted_keys(&self) -> u64 {
        self.store.stats().evicted
    }
}

impl fmt::Debug for ManualStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ManualStore").finish_non_exhaustive()
    }
}
