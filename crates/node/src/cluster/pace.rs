//! Keeps bulk work to a quarter of a core. At full speed, a few nodes that copy to each other on one
//! machine keep their own workers waiting.

use std::time::{Duration, Instant};

use tokio::task::yield_now;
use tokio::time::sleep;

const STINT: Duration = Duration::from_micros(500);
/// A step that the system interrupted should not earn a long rest.
const LONGEST_REST: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Pace {
    worked: Duration,
}

impl Pace {
    /// Takes one step, and then lets others go.
    pub(super) async fn step(&mut self, step: impl FnOnce()) {
        let started = Instant::now();
        step();
        self.worked += started.elapsed();
        if self.worked < STINT {
            yield_now().await;
        } else {
            sleep((std::mem::take(&mut self.worked) * 3).min(LONGEST_REST)).await;
        }
    }
}
