//! What a run measured.

use std::fmt::{self, Display};
use std::time::Duration;

use hdrhistogram::Histogram;
use serde_json::{Value, json};

const PERCENTILES: [(&str, f64); 5] = [
    ("p50", 0.5),
    ("p90", 0.9),
    ("p99", 0.99),
    ("p99.9", 0.999),
    ("max", 1.0),
];
const BAR_WIDTH: f64 = 40.0;

pub(crate) struct Tally {
    allowed: u64,
    micros: Histogram<u64>,
    errors: u64,
    first_error: Option<String>,
}

impl Default for Tally {
    fn default() -> Tally {
        let micros = Histogram::new_with_max(1 << 36, 3).expect("valid bounds");
        Tally {
            allowed: 0,
            micros,
            errors: 0,
            first_error: None,
        }
    }
}

impl Tally {
    pub(crate) fn note(&mut self, is_allowed: bool, took: Duration) {
        self.allowed += u64::from(is_allowed);
        self.micros.saturating_record(took.as_micros() as u64);
    }

    pub(crate) fn fail(&mut self, hits: u64, cause: impl Display) {
        self.errors += hits;
        self.first_error.get_or_insert_with(|| cause.to_string());
    }

    fn percentiles_ms(&self) -> [(&'static str, f64); 5] {
        PERCENTILES
            .map(|(name, share)| (name, self.micros.value_at_quantile(share) as f64 / 1000.0))
    }
}

/// What a run measured.
pub struct Report {
    pub(crate) hits: Tally,
    pub(crate) idle: Option<Tally>,
    pub(crate) elapsed: Duration,
    pub(crate) asked_rate: Option<u32>,
}

impl Report {
    fn rate(&self) -> f64 {
        self.hits.micros.len() as f64 / self.elapsed.as_secs_f64()
    }

    /// How many hits got no decision, and why the first did not.
    pub fn failure(&self) -> Option<String> {
        self.hits.first_error.as_ref().map(|cause| {
            format!(
                "{} hits got no decision; the first: {cause}",
                self.hits.errors
            )
        })
    }

    /// For programs.
    pub fn to_json(&self) -> Value {
        let Tally {
            allowed,
            micros,
            errors,
            ..
        } = &self.hits;
        let latency = |tally: &Tally| tally.percentiles_ms().into_iter().collect::<Value>();
        json!({
            "decisions": micros.len(), "allowed": allowed, "denied": micros.len() - allowed, "errors": errors,
            "seconds": self.elapsed.as_secs_f64(), "per_second": self.rate().round(),
            "latency_ms": latency(&self.hits), "idle_ping_ms": self.idle.as_ref().map(latency),
        })
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Tally {
            allowed,
            micros,
            errors,
            ..
        } = &self.hits;
        writeln!(
            f,
            "{} decisions in {:.1} s: {:.0} a second",
            micros.len(),
            self.elapsed.as_secs_f64(),
            self.rate()
        )?;
        writeln!(
            f,
            "{allowed} allowed, {} denied, {errors} errors",
            micros.len() - allowed
        )?;
        if let Some(asked) = self
            .asked_rate
            .filter(|asked| self.rate() < f64::from(*asked) * 0.95)
        {
            writeln!(f, "The rate of {asked} a second was not reached.")?;
        }
        writeln!(
            f,
            "\nlatency, ms{}",
            PERCENTILES.map(|(name, _)| format!("{name:>10}")).concat()
        )?;
        for (name, tally) in [
            ("hits", Some(&self.hits)),
            ("idle PING", self.idle.as_ref()),
        ] {
            let Some(tally) = tally else { continue };
            writeln!(
                f,
                "{name:11}{}",
                tally
                    .percentiles_ms()
                    .map(|(_, ms)| format!("{ms:10.3}"))
                    .concat()
            )?;
        }
        writeln!(f)?;
        let buckets = micros.iter_log(16, 2.0).map(|step| {
            (
                step.value_iterated_to() + 1,
                step.count_since_last_iteration(),
            )
        });
        for (bound, count) in buckets.skip_while(|(_, count)| *count == 0) {
            let share = count as f64 / micros.len() as f64;
            let bar = "#".repeat((share * BAR_WIDTH).ceil() as usize);
            writeln!(
                f,
                "under {:9.3} ms {:7.3}%  {bar}",
                bound as f64 / 1000.0,
                share * 100.0
            )?;
        }
        Ok(())
    }
}
