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
        let mut last_logged = self.last_logged.lock();
        if last_logged.is_none_or(|time| time.elapsed() >= INTERVAL) {
            *last_logged = Some(Instant::now());
            tracing::error!("{message}");
        }
    }
}
