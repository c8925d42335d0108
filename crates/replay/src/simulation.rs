//! The engine on a manual clock, with the responses that are still on their way.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tollgate_client::ManualStore;
use tollgate_engine::{Engine, Options, Verdict};
use tollgate_rules::Plan;

/// Past this many responses, the next that is due ends early.
const MAX_IN_FLIGHT: usize = 100_000;

pub(crate) struct Simulation {
    /// What ends each response, by when it is due and then in the order of the requests.
    in_flight: BTreeMap<(SystemTime, u64), LocalBoxFuture<'static, ()>>,
    next_serial: u64,
    now: SystemTime,
    engine: Engine,
    pub(crate) store: ManualStore,
}

impl Simulation {
    /// Counters may hold `max_memory` bytes.
    pub(crate) fn new(max_memory: usize) -> Simulation {
        let store = ManualStore::new(max_memory);
        Simulation {
            in_flight: BTreeMap::new(),
            next_serial: 0,
            now: SystemTime::UNIX_EPOCH,
            engine: Engine::without_backend(&store.limiter()),
            store,
        }
    }

    pub(crate) fn now(&self) -> SystemTime {
        self.now
    }

    /// Ends the responses that are due, and moves the clock. It gives false if the clock cannot go there.
    pub(crate) fn advance_to(&mut self, time: SystemTime) -> bool {
        while let Some(next) = self.in_flight.first_entry()
            && next.key().0 <= time
        {
            let ((due, _), ending) = next.remove_entry();
            self.set_time(due);
            run(ending);
        }
        self.set_time(time)
    }

    pub(crate) fn decide(&self, plan: Plan) -> Verdict {
        run(self.engine.decide(plan, Options::default()))
    }

    /// Runs `ending` when the clock has moved by `duration`.
    pub(crate) fn end_after(
        &mut self,
        duration: Duration,
        ending: impl Future<Output = ()> + 'static,
    ) {
        let due = self.now.checked_add(duration).unwrap_or(self.now);
        if due == self.now {
            return run(ending);
        }
        self.next_serial += 1;
        self.in_flight
            .insert((due, self.next_serial), ending.boxed_local());
        if self.in_flight.len() > MAX_IN_FLIGHT
            && let Some((_, ending)) = self.in_flight.pop_first()
        {
            run(ending);
        }
    }

    fn set_time(&mut self, time: SystemTime) -> bool {
        let has_moved = self.store.set_time(time);
        if has_moved {
            self.now = time;
        }
        has_moved
    }
}

/// Runs one of the engine's calls to its end.
pub(crate) fn run<T>(call: impl Future<Output = T>) -> T {
    call.now_or_never()
        .expect("a store in the process never waits")
}
