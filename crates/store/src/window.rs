//! A window as one number, which is how cells and chunks store it.

use tollgate_core::Window;

/// The length in milliseconds, or 0 for the calendar month.
#[inline]
pub(crate) fn encode_window(window: Window) -> u64 {
    window.as_millis().unwrap_or(0)
}

/// The inverse of [`encode_window`], or `None` if `ms` is too long for a window.
#[inline]
pub(crate) fn decode_window(ms: u64) -> Option<Window> {
    if ms == 0 {
        return Some(Window::MONTH);
    }
    Window::from_millis(ms).ok()
}

/// The length in microseconds. It is 0 for the calendar month, which only `fixed` uses.
#[inline]
pub(crate) fn window_micros(window: Window) -> u64 {
    encode_window(window) * 1000
}
