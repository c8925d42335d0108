//! Reads the timestamps of every format. One with no offset is taken as UTC.

use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::Offset;
use tollgate_core::Time;

use super::text::parse_number;

/// The forms other than RFC 3339 and numbers.
const PATTERNS: [&str; 6] = [
    "%d/%b/%Y:%H:%M:%S%.f %z",
    // HAProxy's.
    "%d/%b/%Y:%H:%M:%S%.f",
    // CloudFront's two fields, joined.
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%dT%H:%M:%S%.f%z",
    // Caddy's `wall`.
    "%Y/%m/%d %H:%M:%S%.f",
];

/// Reads timestamps, and remembers the last, which most lines share.
#[derive(Default)]
pub(super) struct TimeParser {
    last_timestamp: Vec<u8>,
    last_time: Option<Time>,
}

impl TimeParser {
    pub(super) fn parse(&mut self, timestamp: &[u8]) -> Option<Time> {
        if self.last_timestamp != timestamp {
            timestamp.clone_into(&mut self.last_timestamp);
            self.last_time = parse_timestamp(timestamp);
        }
        self.last_time
    }
}

fn parse_timestamp(timestamp: &[u8]) -> Option<Time> {
    let micros = match parse_number(timestamp) {
        Some(number) => unix_micros(number),
        None => parse_date(str::from_utf8(timestamp).ok()?)?.as_microsecond(),
    };
    let time = Time(u64::try_from(micros).ok()?);
    (time < Time::END).then_some(time)
}

/// The size of a Unix time tells its unit, for any date after 1973.
fn unix_micros(number: f64) -> i64 {
    let micros = match number {
        ..1e11 => number * 1e6,
        1e11..1e14 => number * 1e3,
        1e14..1e17 => number,
        _ => number / 1e3,
    };
    micros.round() as i64
}

fn parse_date(text: &str) -> Option<Timestamp> {
    // A failed attempt allocates its error, so the commonest form skips this one.
    if !text.contains('/')
        && let Ok(timestamp) = text.parse()
    {
        return Some(timestamp);
    }
    let parts = PATTERNS
        .iter()
        .find_map(|pattern| strtime::parse(pattern, text).ok())?;
    let offset = parts.offset().unwrap_or(Offset::UTC);
    offset.to_timestamp(parts.to_datetime().ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_same_time() {
        let forms = [
            "01/Mar/2026:11:00:00.250 +0100",
            "01/MAR/2026:10:00:00.250",
            "2026-03-01T10:00:00.25Z",
            "2026-03-01T05:00:00.250-05:00",
            "2026-03-01T11:00:00.250+0100",
            "2026-03-01 10:00:00.250",
            "2026/03/01 10:00:00.250",
            "1772359200.25",
            "1772359200250",
            "1772359200250000",
            "1772359200250000000",
        ];
        for form in forms {
            let time = parse_timestamp(form.as_bytes());
            assert_eq!(time, Some(Time::from_ms(1_772_359_200_250)), "{form}");
        }
        for faulty in ["", "2026-03-01", "10:00:00", "-1", "NaN", "1e30"] {
            assert_eq!(parse_timestamp(faulty.as_bytes()), None, "{faulty}");
        }
    }
}
