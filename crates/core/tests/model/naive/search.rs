//! Finds a wait by binary search.

/// Microseconds since the Unix epoch, or a length of time. It is wide enough never to overflow.
pub(super) type Micros = u128;

pub(super) const MINUTE: Micros = 60_000_000;
pub(super) const HOUR: Micros = 60 * MINUTE;
pub(super) const DAY: Micros = 24 * HOUR;
/// No wait is longer than this.
pub(super) const CENTURY: Micros = 36_525 * DAY;

/// The fewest whole milliseconds after `now` at which `condition` is true. It must then stay true.
pub(super) fn ms_until(now: Micros, condition: impl Fn(Micros) -> bool) -> u64 {
    assert!(condition(now + CENTURY));
    if condition(now) {
        return 0;
    }
    let mut low = 1;
    let mut high = CENTURY / 1000;
    while low < high {
        let middle = (low + high) / 2;
        if condition(now + middle * 1000) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    low as u64
}
