//! Where the edges of a window fall.

use std::ops::Range;

use jiff::civil::{self, DateTime};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::duration::DAY_MS;
use crate::{Time, Window};

const DAY_MICROS: i64 = DAY_MS as i64 * 1000;
/// The Gregorian calendar's average.
const MONTH_MICROS: i64 = 2_629_746_000_000;

/// The length in milliseconds of the window that contains `now`. A month's or a year's varies.
#[inline]
pub fn window_millis_at(window: Window, now: Time) -> u64 {
    match window.as_millis() {
        Some(ms) => ms,
        None => {
            let edges = Anchor::EPOCH.window_containing(window, now);
            ((edges.end - edges.start) / 1000) as u64
        }
    }
}

/// When the window that contains `now` ends, if windows are counted from the Unix epoch.
#[inline]
pub fn window_end_at(window: Window, now: Time) -> Time {
    if window.as_millis().is_none() {
        return Anchor::EPOCH.window_end(window, now);
    }
    let length = window.micros();
    Time(now.0 - now.0 % length + length)
}

/// One edge of a window, from which all the others follow.
#[derive(Clone, Debug)]
pub(crate) struct Anchor {
    pub(crate) instant: Timestamp,
    /// The time on the zone's clocks. Months, years and whole days are counted from this.
    pub(crate) local: DateTime,
    pub(crate) zone: TimeZone,
}

impl Anchor {
    const EPOCH: Anchor = Anchor {
        instant: Timestamp::UNIX_EPOCH,
        local: civil::datetime(1970, 1, 1, 0, 0, 0, 0),
        zone: TimeZone::UTC,
    };

    /// An edge at `time`, in UTC.
    pub(crate) fn at(time: Time) -> Anchor {
        let instant = Timestamp::from_microsecond(time.0 as i64).expect("clocks end in 2200");
        Anchor {
            instant,
            local: TimeZone::UTC.to_datetime(instant),
            zone: TimeZone::UTC,
        }
    }

    /// When the window that contains `now` ends.
    pub(crate) fn window_end(&self, window: Window, now: Time) -> Time {
        Time(self.window_containing(window, now).end as u64)
    }

    /// The edges, in microseconds since the epoch. The first may be negative.
    fn window_containing(&self, window: Window, now: Time) -> Range<i64> {
        let step = Step::of(window);
        let now = now.0 as i64;
        // The guess is off by at most one window.
        let mut number = (now - self.instant.as_microsecond()).div_euclid(step.usual_micros());
        let mut edges = self.edge(step, number)..self.edge(step, number + 1);
        while now < edges.start {
            number -= 1;
            edges = self.edge(step, number)..edges.start;
        }
        while now >= edges.end {
            number += 1;
            edges = edges.end..self.edge(step, number + 1);
        }
        edges
    }

    /// The edge that is `number` windows after this one.
    ///
    /// Each is counted from the anchor, so that 31 January gives 28 February and then 31 March.
    fn edge(&self, step: Step, number: i64) -> i64 {
        let span = match step {
            Step::Micros(micros) => return self.instant.as_microsecond() + number * micros,
            Step::Days(days) => Span::new().days(number * days),
            Step::Months(months) => Span::new().months(number * months),
        };
        let local = self.local.saturating_add(span);
        let edge = self.zone.to_timestamp(local);
        edge.expect("it is near the present").as_microsecond()
    }
}

/// The distance between two edges.
#[derive(Clone, Copy)]
enum Step {
    Micros(i64),
    Days(i64),
    Months(i64),
}

impl Step {
    fn of(window: Window) -> Step {
        match window.as_millis() {
            Some(ms) if ms.is_multiple_of(DAY_MS) => Step::Days((ms / DAY_MS) as i64),
            Some(ms) => Step::Micros(ms as i64 * 1000),
            None if window == Window::YEAR => Step::Months(12),
            None => Step::Months(1),
        }
    }

    fn usual_micros(self) -> i64 {
        match self {
            Step::Micros(micros) => micros,
            Step::Days(days) => days * DAY_MICROS,
            Step::Months(months) => months * MONTH_MICROS,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn days_at(window: Window, unix_seconds: u64) -> u64 {
        window_millis_at(window, Time::from_ms(unix_seconds * 1000)) / DAY_MS
    }

    #[test]
    fn months_and_years_follow_the_calendar() {
        let february_2028 = 1_835_481_599;
        let february_2100 = 4_106_419_200;
        assert_eq!(days_at(Window::MONTH, 0), 31);
        assert_eq!(days_at(Window::MONTH, february_2028), 29);
        assert_eq!(days_at(Window::MONTH, february_2100), 28);
        assert_eq!(days_at(Window::YEAR, february_2028), 366);
        assert_eq!(days_at(Window::YEAR, february_2100), 365);
        for window in [Window::MONTH, Window::YEAR] {
            assert_eq!(window_end_at(window, Time(Time::END.0 - 1)), Time::END);
        }
    }
}
