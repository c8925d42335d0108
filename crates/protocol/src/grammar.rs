//! The arguments of `RL.HIT`, `RL.PEEK`, `RL.CHARGE` and `RL.REFUND`, after the key.

use tollgate_core::{
    Algorithm, BanPolicy, InvalidLimit, Limit, Operation, Request, Window, parse_duration_ms,
};

use crate::{Quoted, parse_whole};

/// Why arguments were refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GrammarError<'a> {
    /// An argument has a value that it may not have.
    #[error("{0}, not {value}", value = Quoted(.1))]
    Value(InvalidLimit, &'a [u8]),
    /// The arguments do not go together.
    #[error("{0}")]
    Conflict(InvalidLimit),
    /// The algorithm is unknown.
    #[error("algo must be fixed, log, sliding, token or leaky, not {}", Quoted(.0))]
    Algorithm(&'a [u8]),
    /// The arguments end too soon.
    #[error("syntax error: {0} is missing")]
    Missing(&'static str),
    /// An option is given twice.
    #[error("syntax error: {0} is given twice")]
    Twice(&'static str),
    /// An option belongs to other commands.
    #[error("syntax error: {0} is for {1} only")]
    Misplaced(&'static str, &'static str),
    /// A word is no option.
    #[error("syntax error: expected AND, BURST, AS, UNITS, COST, MAXWAIT or BAN, not {}", Quoted(.0))]
    Option(&'a [u8]),
}

type Parsed<'a, T> = Result<T, GrammarError<'a>>;

const OPTIONS: [&str; 7] = ["BURST", "AS", "UNITS", "COST", "MAXWAIT", "BAN", "AND"];
/// The bits of the first three, which each limit may have.
const LIMIT_OPTIONS: u8 = 0b111;

/// Reads a duration, with `fault` as the complaint about a bad one.
pub fn parse_duration(text: &[u8], fault: InvalidLimit) -> Parsed<'_, u64> {
    parse_duration_ms(text).ok_or(GrammarError::Value(fault, text))
}

fn parse_amount(text: &[u8], fault: InvalidLimit) -> Parsed<'_, u64> {
    parse_whole(text).ok_or(GrammarError::Value(fault, text))
}

/// Names the value in an error, unless the fault lies between several.
fn blame<'a>(text: &'a [u8]) -> impl Fn(InvalidLimit) -> GrammarError<'a> {
    move |fault| match fault {
        InvalidLimit::BurstAlgorithm
        | InvalidLimit::BurstRefill
        | InvalidLimit::Month
        | InvalidLimit::MaxWaitAlgorithm => GrammarError::Conflict(fault),
        _ => GrammarError::Value(fault, text),
    }
}

struct Words<I>(I);

impl<'a, I: Iterator<Item = &'a [u8]>> Words<I> {
    #[inline]
    fn next(&mut self, what: &'static str) -> Parsed<'a, &'a [u8]> {
        self.0.next().ok_or(GrammarError::Missing(what))
    }

    #[inline]
    fn limit(&mut self) -> Parsed<'a, Limit> {
        let algorithm = self.next("algo")?;
        let algorithm =
            Algorithm::from_name(algorithm).ok_or(GrammarError::Algorithm(algorithm))?;
        let (count_text, window_text) = (self.next("limit")?, self.next("window")?);
        let count = parse_amount(count_text, InvalidLimit::Count)?;
        let window = match window_text.eq_ignore_ascii_case(b"month") {
            true => Window::MONTH,
            false => Window::from_millis(parse_duration(window_text, InvalidLimit::Window)?)
                .map_err(blame(window_text))?,
        };
        Limit::new(algorithm, count, window).map_err(blame(count_text))
    }

    fn ban(&mut self) -> Parsed<'a, BanPolicy> {
        let (strikes, within) = (self.next("BAN strikes")?, self.next("BAN within")?);
        let duration = self.next("BAN duration")?;
        let policy = BanPolicy::new(
            parse_amount(strikes, InvalidLimit::Strikes)?,
            parse_duration(within, InvalidLimit::Within)?,
            parse_duration(duration, InvalidLimit::BanDuration)?,
        );
        policy.map_err(|fault| match fault {
            InvalidLimit::Strikes => GrammarError::Value(fault, strikes),
            InvalidLimit::Within => GrammarError::Value(fault, within),
            _ => GrammarError::Value(fault, duration),
        })
    }
}

/// Reads limits and options into `request`, which is reused so that nothing is allocated.
pub fn parse_request<'a>(
    operation: Operation,
    words: impl Iterator<Item = &'a [u8]>,
    request: &mut Request,
) -> Parsed<'a, ()> {
    let mut words = Words(words);
    let mut limit = words.limit()?;
    let (mut seen, mut first) = (0_u8, true);
    let (mut cost, mut max_wait, mut ban) = (None, None, None);
    let mut finish = |limit| {
        if std::mem::take(&mut first) {
            request.restart(limit);
            return Ok(());
        }
        request.push(limit).map_err(GrammarError::Conflict)
    };
    while let Some(word) = words.0.next() {
        let index = OPTIONS
            .iter()
            .position(|option| word.eq_ignore_ascii_case(option.as_bytes()));
        let index = index.ok_or(GrammarError::Option(word))?;
        let option = OPTIONS[index];
        if option == "AND" {
            finish(std::mem::replace(&mut limit, words.limit()?))?;
            seen &= !LIMIT_OPTIONS;
            continue;
        }
        if seen & 1 << index != 0 {
            return Err(GrammarError::Twice(option));
        }
        seen |= 1 << index;
        match option {
            "BURST" => {
                let text = words.next("the number after BURST")?;
                limit = limit
                    .with_burst(parse_amount(text, InvalidLimit::Burst)?)
                    .map_err(blame(text))?;
            }
            "AS" => {
                let text = words.next("the name after AS")?;
                limit = limit.with_name(text).map_err(blame(text))?;
            }
            "UNITS" => {
                let text = words.next("the number after UNITS")?;
                limit = limit
                    .with_units(parse_amount(text, InvalidLimit::Units)?)
                    .map_err(blame(text))?;
            }
            "COST" => cost = Some(words.next("the number after COST")?),
            "MAXWAIT" if matches!(operation, Operation::Hit | Operation::Peek) => {
                max_wait = Some(words.next("the duration after MAXWAIT")?);
            }
            "MAXWAIT" => return Err(GrammarError::Misplaced(option, "RL.HIT and RL.PEEK")),
            _ if operation == Operation::Hit => ban = Some(words.ban()?),
            _ => return Err(GrammarError::Misplaced(option, "RL.HIT")),
        }
    }
    finish(limit)?;
    if let Some(text) = cost {
        request
            .set_cost(parse_amount(text, InvalidLimit::Cost)?)
            .map_err(blame(text))?;
    }
    if let Some(text) = max_wait {
        request
            .set_max_wait_ms(parse_duration(text, InvalidLimit::MaxWait)?)
            .map_err(blame(text))?;
    }
    if let Some(ban) = ban {
        request.set_ban(ban);
    }
    Ok(())
}
