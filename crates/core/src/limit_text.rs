//! Parses and prints limits as people write them, such as `100/min token burst 20`.

use std::fmt;
use std::str::FromStr;

use crate::{
    Algorithm, InvalidLimit, Limit, Start, Window, parse_algorithm, parse_calendar_window,
    parse_spoken_duration_ms,
};

/// The lease of a `concurrent` limit that gives none.
const DEFAULT_LEASE: &str = "30s";

/// Reads `count/window [algo] [burst n] [from start]`, in any letter case. The algorithm is `sliding`
/// unless named, or `fixed` for a month, a year or a [`Start`]. `20 concurrent` has a lease of 30 s.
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
        let words: Vec<_> = text.split_whitespace().collect();
        if let [rest @ .., from, start] = &words[..]
            && from.eq_ignore_ascii_case("from")
        {
            let start: Start = start.parse()?;
            return parse_without_start(&rest.join(" "), Algorithm::Fixed)?.with_start(start);
        }
        parse_without_start(text, Algorithm::Sliding)
    }
}

fn parse_without_start(text: &str, usual_algorithm: Algorithm) -> Result<Limit, InvalidLimit> {
    let text = text.to_lowercase().replace('/', " per ");
    let words: Vec<_> = text.split_whitespace().collect();
    let mut words = words.as_slice();

    let mut burst = None;
    if let [rest @ .., "burst", amount] = words {
        burst = Some(parse_amount(amount).ok_or(InvalidLimit::Burst)?);
        words = rest;
    }

    let (count, mut window_words) = match words {
        [count, "per", rest @ ..] => (count, rest),
        [count, "requests" | "request" | "req", "per", rest @ ..] => (count, rest),
        [count, "concurrent"] => (count, &[DEFAULT_LEASE, "concurrent"][..]),
        _ => return Err(InvalidLimit::Syntax),
    };

    let mut algorithm = None;
    if let [rest @ .., last] = window_words
        && let Some(named) = parse_algorithm(last.as_bytes())
    {
        algorithm = Some(named);
        window_words = rest;
    }

    let window = parse_window(window_words)?;
    let default_algorithm = match window.as_millis() {
        Some(_) => usual_algorithm,
        None => Algorithm::Fixed,
    };
    let count = parse_amount(count).ok_or(InvalidLimit::Count)?;
    let limit = Limit::new(algorithm.unwrap_or(default_algorithm), count, window)?;
    match burst {
        Some(burst) => limit.with_burst(burst),
        None => Ok(limit),
    }
}

/// Reads a whole number, which may contain `_`.
fn parse_amount(word: &str) -> Option<u64> {
    word.replace('_', "").parse().ok()
}

fn parse_window(words: &[&str]) -> Result<Window, InvalidLimit> {
    if !(1..=2).contains(&words.len()) {
        return Err(InvalidLimit::Syntax);
    }
    if let [unit] | ["1", unit] = words
        && let Some(window) = parse_calendar_window(unit.as_bytes())
    {
        return Ok(window);
    }
    let ms = parse_spoken_duration_ms(&words.join(" ")).ok_or(InvalidLimit::Syntax)?;
    Window::from_millis(ms)
}

/// Writes what [`FromStr`] reads. The name and the units are left out.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{} {}", self.count(), self.window(), self.algorithm())?;
        if self.capacity() != self.count() {
            write!(f, " burst {}", self.capacity())?;
        }
        if let Some(start) = self.start() {
            write!(f, " from {start}")?;
        }
        Ok(())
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
            ("9 per 1 year", "9/year fixed"),
            ("9/d FROM first", "9/1d fixed from first"),
            ("20 Concurrent", "20/30s concurrent"),
            ("20/5m concurrent", "20/5m concurrent"),
        ] {
            assert_eq!(
                text.parse::<Limit>().map(|limit| limit.to_string()),
                Ok(meaning.into()),
                "{text}"
            );
        }
    }

    #[test]
    fn an_invalid_limit_is_refused_with_its_cause() {
        for (text, cause) in [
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
            ("10/year log", InvalidLimit::Year),
            ("10/s token from first", InvalidLimit::StartAlgorithm),
        ] {
            assert_eq!(text.parse::<Limit>(), Err(cause), "{text}");
        }
    }
}
