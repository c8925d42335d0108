//! What an export and an import agree on, so that a file survives a spreadsheet.

use std::borrow::Cow;

pub(crate) const EXPORT_HEADER: [&str; 7] = [
    "client",
    "tier",
    "account",
    "billing_start",
    "overrides",
    "blocked_until",
    "block_reason",
];

/// A cell that starts with this is text to a spreadsheet.
const TEXT_MARK: char = '\'';
/// Some spreadsheets take the full-width signs too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
/// A spreadsheet saves a longer number with an exponent.
const MAX_EXACT_DIGITS: usize = 11;

/// Marks text that a spreadsheet would run or change.
pub(crate) fn escape(text: &str) -> Cow<'_, str> {
    if needs_mark(text) {
        return Cow::Owned(format!("{TEXT_MARK}{text}"));
    }
    Cow::Borrowed(text)
}

/// Undoes [`escape`], and leaves any other apostrophe alone. Other programs mark text as `="007"`.
pub(crate) fn unescape(cell: &str) -> &str {
    if let Some(rest) = cell.strip_prefix("=\"")
        && let Some(text) = rest.strip_suffix('"')
    {
        return text;
    }
    match cell.strip_prefix(TEXT_MARK) {
        Some(text) if needs_mark(text) => text,
        Some(_) | None => cell,
    }
}

/// Text that already looks marked is marked again, so that the mark can be told from it.
fn needs_mark(text: &str) -> bool {
    let text = text.trim_start_matches(TEXT_MARK);
    // An import takes quotes off a cell.
    text.starts_with(FORMULA_STARTS)
        || text.starts_with('"')
        || is_respelled_number(text)
        || is_rounded_number(text)
}

/// Whether it reads as a number that a spreadsheet spells in another way, as `007` and `1E5` do.
fn is_respelled_number(text: &str) -> bool {
    if !text.starts_with(|first: char| first.is_ascii_digit()) {
        return false;
    }
    let Ok(number) = text.parse::<f64>() else {
        return false;
    };
    text.len() > MAX_EXACT_DIGITS || number.to_string() != text
}

/// Whether a cell looks like `1.23457E+15`, which has lost its last digits.
pub(crate) fn is_rounded_number(cell: &str) -> bool {
    let Some((mantissa, exponent)) = cell.split_once('+') else {
        return false;
    };
    let Some(mantissa) = mantissa.strip_suffix(['E', 'e']) else {
        return false;
    };
    mantissa.replace(',', ".").parse::<f64>().is_ok() && exponent.parse::<u8>().is_ok()
}
