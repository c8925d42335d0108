//! Limits as people write them.

use std::fmt;
use std::str::FromStr;

use crate::{Algorithm, InvalidLimit, Limit, Window, parse_duration_ms};

const UNITS: [(&[&str], u64); 6] = [
    (&["ms", "msec", "millisecond", "milliseconds"], 1),
    (&["s", "sec", "secs", "second", "seconds"], 1000),
    (&["m", "min", "mins", "minute", "minutes"], 60_000),
    (&["h", "hr", "hrs", "hour", "hours"], 3_600_000),
    (&["d", "day", "days"], 86_400_000),
    (&["w", "week", "weeks"], 604_800_000),
];

/// Splits off the digits and dots at the start.
fn leading_number(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(text.len()),
    )
}

/// Reads `s`, `15m`, `1 hour` or `2.5 Days`, or bare seconds, if it comes to whole milliseconds.
pub fn parse_spoken_duration_ms(text: &str) -> Option<u64> {
    let (number, unit) = leading_number(text.trim());
    let unit = if unit.is_empty() && !number.is_empty() {
        "s".into()
    } else {
        unit.trim().to_lowercase()
    };
    let (_, unit_ms) = UNITS
        .iter()
        .find(|(names, _)| names.contains(&unit.as_str()))?;
    let thousandths = if number.is_empty() {
        1000
    } else {
        parse_duration_ms(number.as_bytes())?
    };
    thousandths
        .checked_mul(*unit_ms)
        .filter(|total| total.is_multiple_of(1000))
        .map(|total| total / 1000)
}

/// Reads `count/window [algo] [burst n]`, in any letter case. The algorithm is `sliding` unless
/// named, or `fixed` for a month.
///
/// ```
/// # use tollgate_core::{Algorithm, Limit};
/// let limit: Limit = "10/s token burst 20".parse()?;
/// assert_eq!((limit.count(), limit.capacity()), (10, 20));
/// assert_eq!("100 per 15 minutes".parse::<Limit>()?.algorithm(), Algorithm::Sliding);
/// # Ok::<(), tollgate_core::InvalidLimit>(())
/// ```
impl FromStr for Limit {
    type Err = InvalidLimit;

    fn from_str(text: &str) -> Result<Limit, InvalidLimit> {
        let text = text.to_lowercase().replace('/', " per ");
        let words: Vec<_> = text.split_whitespace().collect();
        let amount = |word: &str, fault| word.replace('_', "").parse::<u64>().map_err(|_| fault);
        let (words, burst) = match &words[..] {
            [rest @ .., "burst", burst] => (rest, Some(amount(burst, InvalidLimit::Burst)?)),
            words => (words, None),
        };
        let ([count, "per", rest @ ..] | [count, "requests" | "request" | "req", "per", rest @ ..]) =
            words
        else {
            return Err(InvalidLimit::Syntax);
        };
        let algorithm = rest
            .last()
            .and_then(|word| Algorithm::from_name(word.as_bytes()));
        let window = match &rest[..rest.len() - usize::from(algorithm.is_some())] {
            ["month" | "mo" | "1month" | "1mo"] | ["1", "month"] => Window::MONTH,
            words @ [_] | words @ [_, _] => Window::from_millis(
                parse_spoken_duration_ms(&words.join(" ")).ok_or(InvalidLimit::Syntax)?,
            )?,
            _ => return Err(InvalidLimit::Syntax),
        };
        let usual = if window == Window::MONTH {
            Algorithm::Fixed
        } else {
            Algorithm::Sliding
        };
        let limit = Limit::new(
            algorithm.unwrap_or(usual),
            amount(count, InvalidLimit::Count)?,
            window,
        )?;
        burst.into_iter().try_fold(limit, Limit::with_burst)
    }
}

/// Writes what [`FromStr`] reads. The name and the units are left out.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} {}", self.count(), self.window(), self.algorithm())?;
        if self.capacity() == self.count() {
            Ok(())
        } else {
            write!(f, " burst {}", self.capacity())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn limits_are_read_as_people_type_them() {
        for (text, meaning) in [
            ("10/s", "10/1s sliding"),
            (" 10 / SEC  Token  Burst 20 ", "10/1s token burst 20"),
            ("5/minute log", "5/1m log"),
            ("5/15m", "5/15m sliding"),
            ("1_000/1 hour fixed", "1000/1h fixed"),
            ("100 per day", "100/1d sliding"),
            ("100 requests per 1.5 Minutes leaky-bucket", "100/90s leaky"),
            ("7/week", "7/7d sliding"),
            ("9/60", "9/1m sliding"),
            ("9/250ms", "9/250ms sliding"),
            ("9/Month", "9/month fixed"),
        ] {
            assert_eq!(
                text.parse::<Limit>().map(|limit| limit.to_string()),
                Ok(meaning.into()),
                "{text}"
            );
        }
    }

    #[test]
    fn a_faulty_limit_gets_its_cause() {
        for (text, fault) in [
            ("", InvalidLimit::Syntax),
            ("10", InvalidLimit::Syntax),
            ("10/", InvalidLimit::Syntax),
            ("10/fortnight", InvalidLimit::Syntax),
            ("10/s tokn", InvalidLimit::Syntax),
            ("10/1 0", InvalidLimit::Syntax),
            ("1,000/s", InvalidLimit::Count),
            ("-1/s", InvalidLimit::Count),
            ("10/0s", InvalidLimit::Window),
            ("10/s burst 20", InvalidLimit::BurstAlgorithm),
            ("10/month token", InvalidLimit::Month),
        ] {
            assert_eq!(text.parse::<Limit>(), Err(fault), "{text}");
        }
    }
}
