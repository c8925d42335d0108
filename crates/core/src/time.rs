//! Instants and durations.

/// An instant, in microseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

impl Time {
    /// The start of the year 2200. Clocks stay before it, which bounds all arithmetic on time.
    pub const END: Time = Time(7_258_118_400_000_000);

    /// The instant `ms` milliseconds after the epoch.
    pub const fn from_ms(ms: u64) -> Time {
        Time(ms.saturating_mul(1000))
    }

    /// Whole milliseconds since the epoch.
    pub const fn as_ms(self) -> u64 {
        self.0 / 1000
    }

    /// The instant `ms` milliseconds later.
    #[inline]
    pub const fn plus_ms(self, ms: u64) -> Time {
        Time(self.0 + ms * 1000)
    }

    /// The fewest whole milliseconds after which `later` has come.
    #[inline]
    pub const fn ms_until(self, later: Time) -> u64 {
        later.0.saturating_sub(self.0).div_ceil(1000)
    }
}

/// Reads `250ms`, `10s`, `1.5m`, `1h`, `7d` or bare seconds, if it comes to whole milliseconds.
pub fn parse_duration_ms(text: &[u8]) -> Option<u64> {
    let number_len = text
        .iter()
        .position(|b| !b.is_ascii_digit() && *b != b'.')
        .unwrap_or(text.len());
    let (number, unit) = text.split_at(number_len);
    let unit_ms: u64 = match unit {
        [] | [b's' | b'S'] => 1000,
        [b'm' | b'M', b's' | b'S'] => 1,
        [b'm' | b'M'] => 60_000,
        [b'h' | b'H'] => 3_600_000,
        [b'd' | b'D'] => 86_400_000,
        _ => return None,
    };
    let (whole, fraction) = match number.iter().position(|b| *b == b'.') {
        Some(dot) => (&number[..dot], &number[dot + 1..]),
        None => (number, &[][..]),
    };
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let digit = |b: &u8| b.is_ascii_digit().then(|| u64::from(b - b'0'));
    let whole = whole
        .iter()
        .try_fold(0_u64, |n, b| n.checked_mul(10)?.checked_add(digit(b)?))?;
    // From the last digit to the first: a sum that is not whole on the way never becomes whole.
    let fraction_ms = fraction.iter().try_rfold(0, |ms, b| {
        let tenfold = digit(b)? * unit_ms + ms;
        tenfold.is_multiple_of(10).then_some(tenfold / 10)
    })?;
    whole.checked_mul(unit_ms)?.checked_add(fraction_ms)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_exactly() {
        for (text, ms) in [
            ("60", 60_000),
            ("1M", 60_000),
            ("250Ms", 250),
            ("1.5m", 90_000),
            ("0.001", 1),
            (".5s", 500),
            ("1.001s", 1001),
            ("0.00001d", 864),
            ("0.0000003125d", 27),
            ("7.000000000000000000000000000000d", 604_800_000),
            ("0", 0),
        ] {
            assert_eq!(parse_duration_ms(text.as_bytes()), Some(ms), "{text}");
        }
    }

    #[test]
    fn other_text_is_no_duration() {
        for text in [
            "",
            "s",
            ".",
            "-1",
            "+1",
            "1e3",
            "1.5ms",
            "0.0001",
            "1.2.3",
            "1 s",
            "1w",
            "99999999999999999d",
        ] {
            assert_eq!(parse_duration_ms(text.as_bytes()), None, "{text}");
        }
    }
}
