//! Logs a fault that every request may meet, without flooding the log.

use std::fmt::Display;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const INTERVAL: Duration = Duration::from_secs(10);

/// Lets one message through every 10 s. Each place that logs keeps its own, in a `static`.
#[derive(Default)]
pub struct LogThrottle {
    last_logged: Mutex<Option<Instant>>,
}

impl LogThrottle {
    /// A throttle that lets its first message through.
    pub const fn new() -> LogThrottle {
        LogThrottle {
            last_logged: Mutex::new(None),
        }
    }

    /// Logs an error, unless this throttle has just logged one.
    pub fn error(&self, message: impl Display) {
        if self.take_turn() {
            tracing::error!("{message}");
        }
    }

    /// Logs a warning, unless this throttle has just logged one.
    pub fn warn(&self, message: impl Display) {
        if self.take_turn() {
            tracing::warn!("{message}");
        }
    }

    fn take_turn(&self) -> bool {
        let mut last_logged = self.last_logged.lock();
        let is_due = last_logged.is_none_or(|time| time.elapsed() >= INTERVAL);
        if is_due {
            *last_logged = Some(Instant::now());
        }
        is_due
    }
}
