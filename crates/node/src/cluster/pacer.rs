//! Keeps bulk work to a quarter of a core. At full speed, a few nodes that copy to each other on one
//! machine keep their own workers waiting.

use std::time::{Duration, Instant};

use tokio::task::yield_now;
use tokio::time::sleep;

/// How much work is done between sleeps.
const TIME_SLICE: Duration = Duration::from_micros(500);
const SLEEP_PER_UNIT_OF_WORK: u32 = 3;
/// A step that the system preempted looks long, and should not cause a long sleep.
const MAX_SLEEP: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Pacer {
    worked_since_sleep: Duration,
}

impl Pacer {
    /// Runs one step of work, and then yields or sleeps.
    pub(super) async fn step(&mut self, work: impl FnOnce()) {
        let started = Instant::now();
        work();
        self.worked_since_sleep += started.elapsed();
        if self.worked_since_sleep < TIME_SLICE {
            yield_now().await;
            return;
        }
        let pause = self.worked_since_sleep * SLEEP_PER_UNIT_OF_WORK;
        self.worked_since_sleep = Duration::ZERO;
        sleep(pause.min(MAX_SLEEP)).await;
    }
}
