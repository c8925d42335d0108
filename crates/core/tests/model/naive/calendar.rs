//! The Gregorian calendar, by counting days. Months are numbered from January 1970.

use std::sync::LazyLock;

use super::search::{DAY, HOUR, Micros};

const FIRST_YEAR: usize = 1970;
/// Later than any script, or any search from one, can reach.
const LAST_YEAR: usize = 2800;
/// 4 January 1970.
const FIRST_SUNDAY: Micros = 3 * DAY;
const WEEK: Micros = 7 * DAY;

static MONTH_STARTS: LazyLock<Vec<Micros>> = LazyLock::new(|| {
    let mut starts = Vec::new();
    let mut start = 0;
    for year in FIRST_YEAR..=LAST_YEAR {
        let is_leap = year % 400 == 0 || (year % 4 == 0 && year % 100 != 0);
        let february = if is_leap { 29 } else { 28 };
        for days in [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] {
            starts.push(start);
            start += days * DAY;
        }
    }
    starts
});

pub(super) fn month_at(time: Micros) -> usize {
    MONTH_STARTS.partition_point(|start| *start <= time) - 1
}

pub(super) fn month_start(month: usize) -> Micros {
    MONTH_STARTS[month]
}

pub(super) fn year_start(year: usize) -> Micros {
    date(year, 1, 1)
}

/// Midnight on a date. Its month and its day count from 1.
pub(crate) fn date(year: usize, month: usize, day: u128) -> Micros {
    month_start((year - FIRST_YEAR) * 12 + month - 1) + (day - 1) * DAY
}

/// The same day and time of day in another month, or that month's last day if it is too short.
pub(super) fn in_month(time: Micros, month: usize) -> Micros {
    let midnight = time - time % DAY;
    let same_day = month_start(month) + (midnight - month_start(month_at(time)));
    let last_day = month_start(month + 1) - DAY;
    same_day.min(last_day) + time % DAY
}

/// When clocks in New York show `local`, by the rules in force since 2007.
///
/// A time that the clocks skip is read as standard time. One that they repeat is the earlier.
pub(super) fn from_new_york(local: Micros) -> Micros {
    let year = FIRST_YEAR + month_at(local) / 12;
    assert!(year >= 2007);
    let summer_start = sunday_from(date(year, 3, 8)) + 3 * HOUR;
    let summer_end = sunday_from(date(year, 11, 1)) + 2 * HOUR;
    if (summer_start..summer_end).contains(&local) {
        local + 4 * HOUR
    } else {
        local + 5 * HOUR
    }
}

fn sunday_from(mut day: Micros) -> Micros {
    while day % WEEK != FIRST_SUNDAY {
        day += DAY;
    }
    day
}
