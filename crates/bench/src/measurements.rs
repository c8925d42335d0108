//! The counts and latencies that senders record.

use std::fmt::Display;
use std::time::Duration;

use hdrhistogram::Histogram;

/// About 19 hours. A longer latency is recorded as this.
const MAX_LATENCY_MICROS: u64 = 1 << 36;
const SIGNIFICANT_DIGITS: u8 = 3;

pub(crate) struct Measurements {
    pub(crate) allowed: u64,
    /// One value for each reply that is not an error.
    pub(crate) latency_micros: Histogram<u64>,
    pub(crate) errors: u64,
    pub(crate) first_error: Option<String>,
}

impl Default for Measurements {
    fn default() -> Measurements {
        let latency_micros = Histogram::new_with_max(MAX_LATENCY_MICROS, SIGNIFICANT_DIGITS)
            .expect("the bounds are valid");
        Measurements {
            allowed: 0,
            latency_micros,
            errors: 0,
            first_error: None,
        }
    }
}

impl Measurements {
    pub(crate) fn record_reply(&mut self, is_allowed: bool, latency: Duration) {
        self.allowed += u64::from(is_allowed);
        self.latency_micros
            .saturating_record(latency.as_micros() as u64);
    }

    pub(crate) fn record_errors(&mut self, count: u64, cause: impl Display) {
        self.errors += count;
        if self.first_error.is_none() {
            self.first_error = Some(cause.to_string());
        }
    }

    pub(crate) fn decisions(&self) -> u64 {
        self.latency_micros.len()
    }

    pub(crate) fn denied(&self) -> u64 {
        self.decisions() - self.allowed
    }

    pub(crate) fn latency_ms_at(&self, quantile: f64) -> f64 {
        self.latency_micros.value_at_quantile(quantile) as f64 / 1000.0
    }
}
