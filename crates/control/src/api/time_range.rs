//! Reads the `from`, `to` and `last` of a query.

use jiff::Timestamp;
use tollgate_core::parse_spoken_duration_ms;

use crate::history::Range;
use crate::problem::Problem;

/// A range as a query gives it.
pub(super) struct RangeText<'a> {
    pub(super) from: Option<&'a str>,
    pub(super) to: Option<&'a str>,
    pub(super) last: Option<&'a str>,
}

impl RangeText<'_> {
    /// With no `from`, the range is `last` long, or else `default_seconds`.
    pub(super) fn parse(&self, default_seconds: i64, now: i64) -> Result<Range, Problem> {
        let to = match self.to {
            Some(text) => parse_time("to", text)?,
            None => now + 1,
        };
        let from = match (self.from, self.last) {
            (Some(_), Some(_)) => return Err(Problem::bad_request("give from or last, not both")),
            (Some(text), None) => parse_time("from", text)?,
            (None, Some(text)) => to.saturating_sub(parse_length(text)?),
            (None, None) => to - default_seconds,
        };
        if from >= to {
            let detail = "from must be before to, which is now unless it is given";
            return Err(Problem::bad_request(detail));
        }
        Ok(Range::new(from, to, now))
    }
}

/// RFC 3339, in UTC.
pub(super) fn format_time(seconds: i64) -> String {
    let time = Timestamp::from_second(seconds).unwrap_or_default();
    time.to_string()
}

fn parse_time(name: &str, text: &str) -> Result<i64, Problem> {
    // A `+` that was not percent-encoded arrives as a space.
    let with_plus = text.replace(' ', "+");
    let time = text.parse().or_else(|_| with_plus.parse()).ok();
    match time.or_else(|| start_of_day(text)) {
        Some(time) => Ok(Timestamp::as_second(time)),
        None => Err(Problem::bad_request(format_args!(
            "{name} must be a time such as 2027-03-01T09:30:00Z, or a date"
        ))),
    }
}

fn start_of_day(text: &str) -> Option<Timestamp> {
    format!("{text}T00:00:00Z").parse().ok()
}

fn parse_length(text: &str) -> Result<i64, Problem> {
    match parse_spoken_duration_ms(text) {
        Some(ms) if ms > 0 => Ok(ms.div_ceil(1000) as i64),
        Some(_) | None => Err(Problem::bad_request(
            "last must be a length of time, such as 15m, 24h or 30d",
        )),
    }
}
