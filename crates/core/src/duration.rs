//! Parses durations, as commands spell them and as people write them.

pub(crate) const SECOND_MS: u64 = 1000;
pub(crate) const MINUTE_MS: u64 = 60 * SECOND_MS;
pub(crate) const HOUR_MS: u64 = 60 * MINUTE_MS;
pub(crate) const DAY_MS: u64 = 24 * HOUR_MS;
const WEEK_MS: u64 = 7 * DAY_MS;

const LONG_UNITS: [(u64, &[&str]); 6] = [
    (1, &["ms", "msec", "millisecond", "milliseconds"]),
    (SECOND_MS, &["sec", "secs", "second", "seconds"]),
    (MINUTE_MS, &["min", "mins", "minute", "minutes"]),
    (HOUR_MS, &["hr", "hrs", "hour", "hours"]),
    (DAY_MS, &["day", "days"]),
    (WEEK_MS, &["week", "weeks"]),
];

/// Reads `250ms`, `10s`, `1.5m`, `1min`, `1w` or bare seconds, if it comes to whole milliseconds.
#[inline]
pub fn parse_duration_ms(text: &[u8]) -> Option<u64> {
    let (number, unit) = text.split_at(number_len(text));
    multiply_decimal(number, unit_ms(unit)?)
}

/// Reads `s`, `15m`, `1 hour` or `2.5 Days`, or bare seconds, if it comes to whole milliseconds.
pub fn parse_spoken_duration_ms(text: &str) -> Option<u64> {
    let text = text.trim();
    if text.is_empty() {
        return None;
    }
    let (number, unit) = text.split_at(number_len(text.as_bytes()));
    let unit_ms = unit_ms(unit.trim().as_bytes())?;
    if number.is_empty() {
        return Some(unit_ms);
    }
    // The number may have up to three decimal places.
    let thousandths = multiply_decimal(number.as_bytes(), 1000)?;
    let micros = thousandths.checked_mul(unit_ms)?;
    if !micros.is_multiple_of(1000) {
        return None;
    }
    Some(micros / 1000)
}

#[inline]
fn unit_ms(unit: &[u8]) -> Option<u64> {
    match unit {
        b"ms" => Some(1),
        b"" | b"s" | b"S" => Some(SECOND_MS),
        b"m" | b"M" => Some(MINUTE_MS),
        b"h" | b"H" => Some(HOUR_MS),
        b"d" | b"D" => Some(DAY_MS),
        b"w" | b"W" => Some(WEEK_MS),
        _ => long_unit_ms(unit),
    }
}

fn long_unit_ms(unit: &[u8]) -> Option<u64> {
    let is_unit = |name: &&str| unit.eq_ignore_ascii_case(name.as_bytes());
    let (ms, _) = LONG_UNITS
        .iter()
        .find(|(_, names)| names.iter().any(is_unit))?;
    Some(*ms)
}

/// The length of the digits and dots at the start of `text`.
#[inline]
fn number_len(text: &[u8]) -> usize {
    text.iter()
        .position(|byte| !byte.is_ascii_digit() && *byte != b'.')
        .unwrap_or(text.len())
}

/// Multiplies a number such as `1.5` by `factor`. The product must be a whole number.
#[inline]
fn multiply_decimal(number: &[u8], factor: u64) -> Option<u64> {
    let (whole_digits, fraction_digits) = match number.iter().position(|byte| *byte == b'.') {
        Some(dot) => (&number[..dot], &number[dot + 1..]),
        None => (number, &[][..]),
    };
    if whole_digits.is_empty() && fraction_digits.is_empty() {
        return None;
    }

    let mut whole: u64 = 0;
    for byte in whole_digits {
        whole = whole.checked_mul(10)?.checked_add(digit(*byte)?)?;
    }

    // This works from the last digit to the first. If one step is not whole, the product is not.
    let mut fraction_product = 0;
    for byte in fraction_digits.iter().rev() {
        let tenfold = digit(*byte)? * factor + fraction_product;
        if !tenfold.is_multiple_of(10) {
            return None;
        }
        fraction_product = tenfold / 10;
    }
    whole.checked_mul(factor)?.checked_add(fraction_product)
}

fn digit(byte: u8) -> Option<u64> {
    if byte.is_ascii_digit() {
        Some(u64::from(byte - b'0'))
    } else {
        None
    }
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
            ("1Min", 60_000),
            ("2w", 1_209_600_000),
        ] {
            assert_eq!(parse_duration_ms(text.as_bytes()), Some(ms), "{text}");
        }
    }

    #[test]
    fn other_text_is_refused() {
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
            "1fortnight",
            "99999999999999999d",
        ] {
            assert_eq!(parse_duration_ms(text.as_bytes()), None, "{text}");
        }
    }
}
