//! Renews the reservations that guards hold in a store in this process.
//!
//! Such a store needs no runtime, so a thread does the work. A manual clock has no thread, and
//! renews as it is moved.

use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use tollgate_core::{MAX_DURATION_MS, Time};
use tollgate_store::{Clock, Store};

use crate::request::millis;
use crate::schedule::{ReservationName, Schedule, renewal_interval};

pub(crate) struct Renewals {
    store: Arc<Store>,
    clock: Arc<Clock>,
    /// Each job is the length of a lease.
    schedule: Mutex<Schedule<Time, Duration>>,
    /// It starts with the first guard. It is `None` for a manual clock, or if it could not start.
    thread: OnceLock<Option<Thread>>,
}

impl Renewals {
    pub(crate) fn on_system_clock(store: Arc<Store>, clock: Arc<Clock>) -> Arc<Renewals> {
        Renewals::new(store, clock, OnceLock::new())
    }

    pub(crate) fn on_manual_clock(store: Arc<Store>, clock: Arc<Clock>) -> Arc<Renewals> {
        Renewals::new(store, clock, OnceLock::from(None))
    }

    fn new(
        store: Arc<Store>,
        clock: Arc<Clock>,
        thread: OnceLock<Option<Thread>>,
    ) -> Arc<Renewals> {
        Arc::new(Renewals {
            store,
            clock,
            schedule: Mutex::new(Schedule::new()),
            thread,
        })
    }

    pub(super) fn add(
        self: &Arc<Renewals>,
        name: &ReservationName,
        lease: Duration,
        delay: Duration,
    ) {
        let due = self.clock.now().plus_ms(millis(delay));
        let must_wake = self.schedule.lock().insert(name, lease, due);
        if must_wake && let Some(thread) = self.thread.get_or_init(|| self.start_thread()) {
            thread.unpark();
        }
    }

    pub(super) fn remove(&self, name: &ReservationName) {
        self.schedule.lock().remove(name);
    }

    /// Moves a manual clock, as if each guard had been renewed all along. Says whether it could.
    pub(crate) fn move_clock(&self, to: Time) -> bool {
        let mut schedule = self.schedule.lock();
        if to < self.clock.now() || to >= Time::END {
            return false;
        }
        let due: Vec<_> = std::iter::from_fn(|| schedule.take_due(to)).collect();
        // No renewal is longer than the longest duration, so a longer move takes several steps.
        while self.clock.now() < to {
            for (name, _) in &due {
                self.renew(name, MAX_DURATION_MS);
            }
            let step_end = self.clock.now().plus_ms(MAX_DURATION_MS - 1);
            if self.clock.set(step_end.min(to)).is_err() {
                return false;
            }
        }
        for (name, lease) in &due {
            self.renew(name, millis(*lease));
            schedule.set_due(name, to.plus_ms(millis(*lease) / 3));
        }
        true
    }

    fn start_thread(self: &Arc<Renewals>) -> Option<Thread> {
        let renewals = Arc::downgrade(self);
        let builder = thread::Builder::new().name("tollgate-renew".into());
        match builder.spawn(move || run(&renewals)) {
            Ok(handle) => Some(handle.thread().clone()),
            Err(error) => {
                tracing::error!(%error, "cannot start the thread that renews reservations");
                None
            }
        }
    }

    /// Renews what is due, and gives how long the thread may sleep.
    fn renew_due(&self) -> Option<Duration> {
        loop {
            let now = self.clock.now();
            let mut schedule = self.schedule.lock();
            let Some((name, lease)) = schedule.take_due(now) else {
                let alarm = schedule.next_alarm(now)?;
                return Some(Duration::from_millis(now.ms_until(alarm)));
            };
            drop(schedule);
            if self.renew(&name, millis(lease)) {
                let due = now.plus_ms(millis(renewal_interval(lease)));
                self.schedule.lock().set_due(&name, due);
            }
        }
    }

    fn renew(&self, name: &ReservationName, duration_ms: u64) -> bool {
        let key = self.store.key(&name.key);
        let now = self.clock.now();
        self.store.renew(key, &name.id, duration_ms, now) == Ok(true)
    }
}

fn run(renewals: &Weak<Renewals>) {
    while let Some(renewals) = renewals.upgrade() {
        let pause = renewals.renew_due();
        drop(renewals);
        match pause {
            Some(pause) => thread::park_timeout(pause),
            None => thread::park(),
        }
    }
}

/// Wakes the thread, which then ends.
impl Drop for Renewals {
    fn drop(&mut self) {
        if let Some(Some(thread)) = self.thread.get() {
            thread.unpark();
        }
    }
}
