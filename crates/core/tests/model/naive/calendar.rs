//! The Gregorian calendar, by counting days. Months are numbered from January 1970.

use std::sync::LazyLock;

use super::search::{DAY, Micros};

const FIRST_YEAR: usize = 1970;
/// Later than any script, or any search from one, can reach.
const LAST_YEAR: usize = 2800;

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
    month_start((year - FIRST_YEAR) * 12)
}
