//! Holds the requests that leaky limits have queued.

use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::telemetry::HeldRequest;

/// The most requests that are held at once.
const MAX_HELD: usize = 10_000;

pub(crate) struct Holds {
    places: Semaphore,
}

impl Holds {
    pub(crate) fn new() -> Holds {
        Holds {
            places: Semaphore::new(MAX_HELD),
        }
    }

    /// Sleeps for `time`. It gives false at once if too many requests are held already.
    pub(crate) async fn try_hold(&self, time: Duration) -> bool {
        if time.is_zero() {
            return true;
        }
        let Ok(_place) = self.places.try_acquire() else {
            return false;
        };
        let _in_metrics = HeldRequest::new();
        sleep(time).await;
        true
    }
}
