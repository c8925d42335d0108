//! A window as one number, which is how cells and chunks store it.

use tollgate_core::{MAX_DURATION_MS, Window};

const MONTH: u64 = 0;
const YEAR: u64 = MAX_DURATION_MS + 1;

/// The length in milliseconds, or a number that stands for the calendar month or year.
#[inline]
pub(crate) fn encode_window(window: Window) -> u64 {
    match window.as_millis() {
        Some(ms) => ms,
        None if window == Window::YEAR => YEAR,
        None => MONTH,
    }
}

/// The inverse of [`encode_window`], or `None` if the number is too large.
#[inline]
pub(crate) fn decode_window(number: u64) -> Option<Window> {
    match number {
        MONTH => Some(Window::MONTH),
        YEAR => Some(Window::YEAR),
        ms => Window::from_millis(ms).ok(),
    }
}

/// The length in microseconds. It means nothing for a month or a year, which only `fixed` uses.
#[inline]
pub(crate) fn window_micros(window: Window) -> u64 {
    encode_window(window) * 1000
}
