//! Reads times as people write them in a rules file.

use std::time::SystemTime;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use tollgate_core::{InvalidLimit, Start};

const EXPECTED_TIME: &str = "expected a time such as 2026-01-14, 2026-01-14T09:30:00Z or \
                             2026-01-14T00:00[America/New_York]";

/// A time from which windows are counted.
pub(super) fn parse_start_time(text: &str) -> Result<Start, &'static str> {
    match one_word(text).parse() {
        Ok(start) if start != Start::FIRST => Ok(start),
        Err(InvalidLimit::StartOffset) => {
            Err("a time of day needs Z, an offset such as +02:00, or a zone such as [Europe/Paris]")
        }
        Err(InvalidLimit::StartZone) => {
            Err("the time zone must be a known one, such as America/New_York, and fit any offset")
        }
        Ok(_) | Err(_) => Err(EXPECTED_TIME),
    }
}

/// Checks a billing start as a rules file would, and gives it as the feed spells it.
pub fn check_billing_start(text: &str) -> Result<String, &'static str> {
    Ok(parse_start_time(text)?.to_string())
}

/// The instant that such a time stands for. A date alone is midnight UTC.
pub(super) fn parse_instant(text: &str) -> Result<SystemTime, &'static str> {
    // People write this day for "never", and the library's last instant is just before it.
    let text = text.replace("9999-12-31", "9999-12-01");
    let text = parse_start_time(&text)?.to_string();
    let instant = if text.contains('[') {
        text.parse().map(|time: ZonedDateTime| time.timestamp())
    } else if let Ok(instant) = text.parse::<Timestamp>() {
        Ok(instant)
    } else {
        text.parse()
            .and_then(|midnight: DateTime| TimeZone::UTC.to_timestamp(midnight))
    };
    instant
        .and_then(SystemTime::try_from)
        .map_err(|_| EXPECTED_TIME)
}

/// Joins `2026-01-14 09:30 +02:00`, since a limit's text is split at spaces.
fn one_word(text: &str) -> String {
    let mut joined = String::new();
    for word in text.split_whitespace() {
        if !joined.is_empty() && word.starts_with(|first: char| first.is_ascii_digit()) {
            joined.push('T');
        }
        let is_utc = word.eq_ignore_ascii_case("UTC");
        joined.push_str(if is_utc { "Z" } else { word });
    }
    joined
}
