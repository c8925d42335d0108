//! Integers and expiries, as Redis reads them.

use tollgate_core::Time;
use tollgate_protocol::{ErrorReply, parse_whole};

use crate::commands::keyword::is_keyword;

const MILLIS_PER_SECOND: i64 = 1000;

/// Reads an integer only in the form in which it is printed, so not `+1`, `01`, `-0` or ` 1`.
pub(super) fn parse_integer(text: &[u8]) -> Option<i64> {
    match text {
        b"0" => Some(0),
        [b'1'..=b'9', ..] => i64::try_from(parse_whole(text)?).ok(),
        [b'-', b'1'..=b'9', ..] => 0_i64.checked_sub_unsigned(parse_whole(&text[1..])?),
        _ => None,
    }
}

/// Reads an integer argument, which the error calls `name`.
pub(super) fn integer_argument(text: &[u8], name: &str) -> Result<i64, ErrorReply> {
    parse_integer(text).ok_or_else(|| {
        ErrorReply::generic(format_args!("{name} is not an integer or out of range"))
    })
}

pub(super) fn bare_syntax_error() -> ErrorReply {
    ErrorReply::generic("syntax error")
}

/// The error for a value that Redis would store. It starts as Redis's error for `INCR` on one does.
pub(super) fn only_counters_error() -> ErrorReply {
    ErrorReply::generic(
        "value is not an integer or out of range: Tollgate stores only counters, \
         which are signed 64-bit integers",
    )
}

/// What an expiry's number means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ExpiryUnit {
    Seconds,
    Millis,
    UnixSeconds,
    UnixMillis,
}

impl ExpiryUnit {
    const OPTIONS: [(&str, ExpiryUnit); 4] = [
        ("EX", ExpiryUnit::Seconds),
        ("PX", ExpiryUnit::Millis),
        ("EXAT", ExpiryUnit::UnixSeconds),
        ("PXAT", ExpiryUnit::UnixMillis),
    ];

    pub(super) fn of_option(word: &[u8]) -> Option<ExpiryUnit> {
        let mut options = ExpiryUnit::OPTIONS.into_iter();
        let (_, unit) = options.find(|(keyword, _)| is_keyword(word, keyword))?;
        Some(unit)
    }

    /// The Unix time in milliseconds, unless it overflows.
    pub(super) fn to_unix_ms(self, number: i64, now: Time) -> Option<i64> {
        let now_ms = i64::try_from(now.as_ms()).ok()?;
        match self {
            ExpiryUnit::Seconds => number.checked_mul(MILLIS_PER_SECOND)?.checked_add(now_ms),
            ExpiryUnit::Millis => number.checked_add(now_ms),
            ExpiryUnit::UnixSeconds => number.checked_mul(MILLIS_PER_SECOND),
            ExpiryUnit::UnixMillis => Some(number),
        }
    }
}

/// An option such as `EX 60`. Its number is read only once the rest of the syntax is known good.
#[derive(Clone, Copy)]
pub(super) struct ExpiryOption<'a> {
    pub(super) unit: ExpiryUnit,
    pub(super) number: &'a [u8],
}

impl ExpiryOption<'_> {
    /// The Unix time in milliseconds. Unlike that of `EXPIRE`, the number must be positive.
    pub(super) fn to_unix_ms(self, command: &str, now: Time) -> Result<u64, ErrorReply> {
        let number = integer_argument(self.number, "value")?;
        match self.unit.to_unix_ms(number, now) {
            Some(unix_ms) if number > 0 => Ok(unix_ms.unsigned_abs()),
            Some(_) | None => Err(invalid_expiry_error(command)),
        }
    }
}

pub(super) fn invalid_expiry_error(command: &str) -> ErrorReply {
    ErrorReply::generic(format_args!("invalid expire time in '{command}' command"))
}
