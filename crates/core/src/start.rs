//! Where the windows of a `fixed` limit start.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use jiff::ZonedDateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

use crate::calendar::Anchor;
use crate::{InvalidLimit, Time, Window};

const FIRST: &str = "first";
const MAX_TEXT_BYTES: usize = 128;

/// Where the windows of a `fixed` limit start: at the first hit, or in step with a given time.
///
/// Months, years and windows of whole days follow the calendar of the time's zone or offset. A date
/// alone is midnight UTC.
///
/// ```
/// # use tollgate_core::{InvalidLimit, Limit, Start};
/// let billing_day: Start = "2026-01-14T00:00[America/New_York]".parse()?;
/// let plan = "5000/month".parse::<Limit>()?.with_start(billing_day.clone())?;
/// assert_eq!(plan.start(), Some(&billing_day));
///
/// assert_eq!("first".parse(), Ok(Start::FIRST));
/// assert_eq!("2026-02-30".parse::<Start>(), Err(InvalidLimit::Start));
/// # Ok::<(), InvalidLimit>(())
/// ```
#[derive(Clone)]
pub struct Start(Option<Arc<GivenTime>>);

struct GivenTime {
    text: String,
    anchor: Anchor,
}

impl Start {
    /// A window starts at the hit that finds the counter unused.
    pub const FIRST: Start = Start(None);

    /// When a window that is opened at `now` ends.
    pub(crate) fn window_end(&self, window: Window, now: Time) -> Time {
        match (&self.0, window.as_millis()) {
            (Some(given), _) => given.anchor.window_end(window, now),
            (None, Some(ms)) => now.plus_ms(ms),
            (None, None) => Anchor::at(now).window_end(window, now),
        }
    }

    fn text(&self) -> &str {
        match &self.0 {
            Some(given) => &given.text,
            None => FIRST,
        }
    }
}

/// Reads `first`, `2026-01-14`, `2026-01-14T09:30:00Z`, `2026-01-14T00:00+02:00` or
/// `2026-01-14T00:00[America/New_York]`.
impl FromStr for Start {
    type Err = InvalidLimit;

    fn from_str(text: &str) -> Result<Start, InvalidLimit> {
        if text.eq_ignore_ascii_case(FIRST) {
            return Ok(Start::FIRST);
        }
        if text.len() > MAX_TEXT_BYTES {
            return Err(InvalidLimit::Start);
        }
        let given = GivenTime {
            anchor: parse_anchor(text)?,
            text: text.to_owned(),
        };
        Ok(Start(Some(Arc::new(given))))
    }
}

fn parse_anchor(text: &str) -> Result<Anchor, InvalidLimit> {
    let pieces = Pieces::parse(text).map_err(|_| InvalidLimit::Start)?;
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let has_zone = pieces.time_zone_annotation().is_some();
    let zone = match pieces.to_numeric_offset() {
        Some(_) if has_zone => return parse_with_offset_and_zone(text),
        Some(offset) => TimeZone::fixed(offset),
        None => match pieces.to_time_zone().map_err(|_| InvalidLimit::StartZone)? {
            Some(zone) => zone,
            None if pieces.time().is_none() => TimeZone::UTC,
            None => return Err(InvalidLimit::StartOffset),
        },
    };
    // `local` stays as written, even if daylight saving skips that time on the start's own day.
    let instant = zone.to_timestamp(local).map_err(|_| InvalidLimit::Start)?;
    Ok(Anchor {
        instant,
        local,
        zone,
    })
}

fn parse_with_offset_and_zone(text: &str) -> Result<Anchor, InvalidLimit> {
    let zoned: ZonedDateTime = text.parse().map_err(|_| InvalidLimit::StartZone)?;
    Ok(Anchor {
        instant: zoned.timestamp(),
        local: zoned.datetime(),
        zone: zoned.time_zone().clone(),
    })
}

/// Writes the text that it was read from.
impl fmt::Display for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl fmt::Debug for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Start").field(&self.text()).finish()
    }
}

/// Two starts are equal if they are written alike.
impl PartialEq for Start {
    fn eq(&self, other: &Start) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Start {}

impl Hash for Start {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::Limit;

    #[test]
    fn windows_end_where_the_calendar_says() {
        let new_york = "2026-03-08T02:30[America/New_York]";
        for (start, window, now, end) in [
            ("first", "90s", "2027-01-31T10:00Z", "2027-01-31T10:01:30Z"),
            ("First", "month", "2027-01-31T10:00Z", "2027-02-28T10:00Z"),
            ("first", "year", "2028-02-29T10:00Z", "2029-02-28T10:00Z"),
            (
                "2026-01-31",
                "month",
                "2027-02-28T00:00Z",
                "2027-03-31T00:00Z",
            ),
            (
                "2090-01-31",
                "month",
                "1970-01-01T00:00Z",
                "1970-01-31T00:00Z",
            ),
            (
                "2024-02-29",
                "year",
                "2027-03-01T00:00Z",
                "2028-02-29T00:00Z",
            ),
            ("9999-01-01", "1d", "2027-03-01T00:00Z", "2027-03-02T00:00Z"),
            ("0001-01-01", "1w", "2027-03-01T00:00Z", "2027-03-08T00:00Z"),
            (
                "2026-01-14T09:30:00Z",
                "1h",
                "2020-01-01T00:00Z",
                "2020-01-01T00:30Z",
            ),
            (
                "2026-02-01T00:00+02:00",
                "month",
                "2026-03-05T00:00Z",
                "2026-03-31T22:00Z",
            ),
            (
                "2026-01-01[Asia/Kolkata]",
                "1d",
                "2026-03-05T00:00Z",
                "2026-03-05T18:30Z",
            ),
            (
                "2026-07-01T00:00+02:00[Europe/Paris]",
                "1d",
                "2027-01-05T00:00Z",
                "2027-01-05T23:00Z",
            ),
            // 02:30 does not exist on the start's own day.
            (new_york, "1d", "2026-03-08T00:00Z", "2026-03-08T07:30Z"),
            (new_york, "1d", "2026-03-08T07:30Z", "2026-03-09T06:30Z"),
            // Samoa skipped 30 December 2011.
            (
                "2011-01-01[Pacific/Apia]",
                "1d",
                "2011-12-30T10:00Z",
                "2011-12-31T10:00Z",
            ),
        ] {
            let time =
                |text: &str| Time(text.parse::<Timestamp>().unwrap().as_microsecond() as u64);
            let limit: Limit = format!("1/{window} from {start}").parse().unwrap();
            assert_eq!(limit.window_end(time(now)), time(end), "{limit} at {now}");
        }
    }

    #[test]
    fn a_faulty_start_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", InvalidLimit::Start),
            ("2026-02-30", InvalidLimit::Start),
            ("2026-01-14T25:00Z", InvalidLimit::Start),
            ("9999-12-31T23:59Z", InvalidLimit::Start),
            ("2026-01-14T09:30", InvalidLimit::StartOffset),
            ("2026-01-14T00:00[Mars/Olympus]", InvalidLimit::StartZone),
            (
                "2026-01-14T00:00+05:00[Europe/Paris]",
                InvalidLimit::StartZone,
            ),
        ] {
            assert_eq!(text.parse::<Start>(), Err(cause), "{text}");
        }
    }
}
