//! The result of a run, as text or as JSON.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use serde_json::{Value, json};

use crate::measurements::Measurements;

/// Each percentile's name, and its quantile.
const PERCENTILES: [(&str, f64); 5] = [
    ("p50", 0.5),
    ("p90", 0.9),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("max", 1.0),
];
/// The report warns of a rate that is below this share of the target.
const MIN_SHARE_OF_TARGET_RATE: f64 = 0.95;
const FIRST_BUCKET_MICROS: u64 = 16;
const BUCKET_GROWTH: f64 = 2.0;
const FULL_BAR_CHARS: f64 = 40.0;

/// What a run measured.
pub struct Report {
    pub(crate) hits: Measurements,
    pub(crate) idle_pings: Option<Measurements>,
    pub(crate) elapsed: Duration,
    pub(crate) target_rate: Option<u32>,
}

impl Report {
    /// If any hits got no decision: how many, and the first error.
    pub fn failure(&self) -> Option<String> {
        let cause = self.hits.first_error.as_ref()?;
        let errors = self.hits.errors;
        Some(format!(
            "{errors} of the hits got no decision; the first error: {cause}"
        ))
    }

    /// The report for `--json`.
    pub fn to_json(&self) -> Value {
        json!({
            "decisions": self.hits.decisions(),
            "allowed": self.hits.allowed,
            "denied": self.hits.denied(),
            "errors": self.hits.errors,
            "seconds": self.elapsed.as_secs_f64(),
            "per_second": self.rate().round(),
            "latency_ms": percentiles_json(&self.hits),
            "idle_ping_ms": self.idle_pings.as_ref().map(percentiles_json),
        })
    }

    fn rate(&self) -> f64 {
        self.hits.decisions() as f64 / self.elapsed.as_secs_f64()
    }

    fn write_totals(&self, f: &mut Formatter) -> fmt::Result {
        let decisions = self.hits.decisions();
        let seconds = self.elapsed.as_secs_f64();
        let rate = self.rate();
        writeln!(
            f,
            "{decisions} decided in {seconds:.1} s: {rate:.0} a second"
        )?;

        let allowed = self.hits.allowed;
        let denied = self.hits.denied();
        let errors = self.hits.errors;
        writeln!(f, "{allowed} allowed, {denied} denied, {errors} failed")?;

        if let Some(target) = self.target_rate
            && rate < f64::from(target) * MIN_SHARE_OF_TARGET_RATE
        {
            writeln!(f, "The rate of {target} a second was not reached.")?;
        }
        Ok(())
    }

    fn write_percentiles(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "latency, ms")?;
        for (name, _) in PERCENTILES {
            write!(f, "{name:>10}")?;
        }
        writeln!(f)?;
        write_percentile_row(f, "hits", &self.hits)?;
        if let Some(pings) = &self.idle_pings {
            write_percentile_row(f, "idle PING", pings)?;
        }
        Ok(())
    }

    fn write_histogram(&self, f: &mut Formatter) -> fmt::Result {
        let buckets = self
            .hits
            .latency_micros
            .iter_log(FIRST_BUCKET_MICROS, BUCKET_GROWTH)
            .skip_while(|bucket| bucket.count_since_last_iteration() == 0);
        for bucket in buckets {
            let bound_ms = (bucket.value_iterated_to() + 1) as f64 / 1000.0;
            let share = bucket.count_since_last_iteration() as f64 / self.hits.decisions() as f64;
            let percent = share * 100.0;
            let bar = "#".repeat((share * FULL_BAR_CHARS).ceil() as usize);
            writeln!(f, "under {bound_ms:9.3} ms {percent:7.3}%  {bar}")?;
        }
        Ok(())
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.write_totals(f)?;
        writeln!(f)?;
        self.write_percentiles(f)?;
        writeln!(f)?;
        self.write_histogram(f)
    }
}

fn write_percentile_row(f: &mut Formatter, label: &str, row: &Measurements) -> fmt::Result {
    write!(f, "{label:11}")?;
    for (_, quantile) in PERCENTILES {
        write!(f, "{:10.3}", row.latency_ms_at(quantile))?;
    }
    writeln!(f)
}

fn percentiles_json(measurements: &Measurements) -> Value {
    PERCENTILES
        .into_iter()
        .map(|(name, quantile)| (name, measurements.latency_ms_at(quantile)))
        .collect()
}
