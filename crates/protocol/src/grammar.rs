//! The arguments of `RL.HIT`, `RL.PEEK`, `RL.CHARGE` and `RL.REFUND`, after the key.
//!
//! ```text
//! algo limit window [BURST n] [AS name] [UNITS n] [AND algo limit window ...]...
//!     [COST n] [MAXWAIT duration] [BAN strikes within duration]
//! ```
//!
//! Options come in any order. `BURST`, `AS` and `UNITS` apply to the limit before them.

use tollgate_core::{
    BanPolicy, InvalidLimit, Limit, Operation, Request, Window, parse_algorithm, parse_duration_ms,
};

use crate::number::parse_whole;
use crate::quoted::Quoted;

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
    UnknownAlgorithm(&'a [u8]),
    /// The arguments end too soon.
    #[error("syntax error: {0} is missing")]
    Missing(&'static str),
    /// An option is given twice.
    #[error("syntax error: {0} is given twice")]
    Twice(&'static str),
    /// An option belongs to other commands.
    #[error("syntax error: {option} is for {commands} only")]
    Misplaced {
        /// The option.
        option: &'static str,
        /// The commands that take it.
        commands: &'static str,
    },
    /// A word is not an option.
    #[error("syntax error: expected AND, BURST, AS, UNITS, COST, MAXWAIT or BAN, not {}", Quoted(.0))]
    UnknownOption(&'a [u8]),
}

type Parsed<'a, T> = Result<T, GrammarError<'a>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keyword {
    Burst,
    As,
    Units,
    Cost,
    MaxWait,
    Ban,
    And,
}

impl Keyword {
    const ALL: [Keyword; 7] = [
        Keyword::Burst,
        Keyword::As,
        Keyword::Units,
        Keyword::Cost,
        Keyword::MaxWait,
        Keyword::Ban,
        Keyword::And,
    ];
    /// These may be given again for each limit.
    const PER_LIMIT: [Keyword; 4] = [Keyword::And, Keyword::Burst, Keyword::As, Keyword::Units];

    #[inline]
    fn parse(word: &[u8]) -> Parsed<'_, Keyword> {
        Keyword::ALL
            .into_iter()
            .find(|keyword| word.eq_ignore_ascii_case(keyword.name().as_bytes()))
            .ok_or(GrammarError::UnknownOption(word))
    }

    #[inline]
    fn name(self) -> &'static str {
        match self {
            Keyword::Burst => "BURST",
            Keyword::As => "AS",
            Keyword::Units => "UNITS",
            Keyword::Cost => "COST",
            Keyword::MaxWait => "MAXWAIT",
            Keyword::Ban => "BAN",
            Keyword::And => "AND",
        }
    }

    /// Refuses an option that belongs to other commands.
    #[inline]
    fn check_applies_to(self, operation: Operation) -> Parsed<'static, ()> {
        let may_wait = matches!(operation, Operation::Hit | Operation::Peek);
        let commands = if self == Keyword::MaxWait && !may_wait {
            "RL.HIT and RL.PEEK"
        } else if self == Keyword::Ban && operation != Operation::Hit {
            "RL.HIT"
        } else {
            return Ok(());
        };
        Err(GrammarError::Misplaced {
            option: self.name(),
            commands,
        })
    }
}

/// The keywords that have been given.
#[derive(Default)]
struct SeenKeywords([bool; Keyword::ALL.len()]);

impl SeenKeywords {
    #[inline]
    fn insert(&mut self, keyword: Keyword) -> Parsed<'static, ()> {
        if self.0[keyword as usize] {
            return Err(GrammarError::Twice(keyword.name()));
        }
        self.0[keyword as usize] = true;
        Ok(())
    }

    #[inline]
    fn start_next_limit(&mut self) {
        for keyword in Keyword::PER_LIMIT {
            self.0[keyword as usize] = false;
        }
    }
}

/// The options for the whole request. They are set last, since some depend on the limits.
#[derive(Default)]
struct RequestOptions<'a> {
    cost: Option<&'a [u8]>,
    max_wait: Option<&'a [u8]>,
    ban: Option<BanPolicy>,
}

impl<'a> RequestOptions<'a> {
    #[inline]
    fn apply_to(self, request: &mut Request) -> Parsed<'a, ()> {
        if let Some(text) = self.cost {
            let cost = parse_amount(text, InvalidLimit::Cost)?;
            request.set_cost(cost).map_err(error_about(text))?;
        }
        if let Some(text) = self.max_wait {
            let ms = parse_duration(text, InvalidLimit::MaxWait)?;
            request.set_max_wait_ms(ms).map_err(error_about(text))?;
        }
        if let Some(ban) = self.ban {
            request.set_ban(ban);
        }
        Ok(())
    }
}

/// Reads limits and options into `request`, which is reused so that nothing is allocated.
pub fn parse_request<'a>(
    operation: Operation,
    words: impl Iterator<Item = &'a [u8]>,
    request: &mut Request,
) -> Parsed<'a, ()> {
    let mut parser = Parser { words };
    let mut limit = parser.limit()?;
    let mut is_first_limit = true;
    let mut seen = SeenKeywords::default();
    let mut options = RequestOptions::default();
    while let Some(word) = parser.words.next() {
        let keyword = Keyword::parse(word)?;
        seen.insert(keyword)?;
        keyword.check_applies_to(operation)?;
        match keyword {
            Keyword::Burst => limit = parser.burst(limit)?,
            Keyword::As => limit = parser.name(limit)?,
            Keyword::Units => limit = parser.units(limit)?,
            Keyword::Cost => options.cost = Some(parser.word("the number after COST")?),
            Keyword::MaxWait => options.max_wait = Some(parser.word("the duration after MAXWAIT")?),
            Keyword::Ban => options.ban = Some(parser.ban()?),
            Keyword::And => {
                let next_limit = parser.limit()?;
                add_limit(request, limit, is_first_limit)?;
                limit = next_limit;
                is_first_limit = false;
                seen.start_next_limit();
            }
        }
    }
    add_limit(request, limit, is_first_limit)?;
    options.apply_to(request)
}

/// The first limit replaces whatever the reused request held.
#[inline]
fn add_limit(request: &mut Request, limit: Limit, is_first: bool) -> Parsed<'static, ()> {
    if is_first {
        request.restart(limit);
        return Ok(());
    }
    request.push(limit).map_err(GrammarError::Conflict)
}

struct Parser<I> {
    words: I,
}

impl<'a, I: Iterator<Item = &'a [u8]>> Parser<I> {
    /// The next word. `description` names it in the error if there is none.
    #[inline]
    fn word(&mut self, description: &'static str) -> Parsed<'a, &'a [u8]> {
        self.words.next().ok_or(GrammarError::Missing(description))
    }

    /// `algo limit window`.
    #[inline]
    fn limit(&mut self) -> Parsed<'a, Limit> {
        let name = self.word("algo")?;
        let algorithm = parse_algorithm(name).ok_or(GrammarError::UnknownAlgorithm(name))?;
        let count_text = self.word("limit")?;
        let window_text = self.word("window")?;
        let count = parse_amount(count_text, InvalidLimit::Count)?;
        let window = parse_window(window_text)?;
        Limit::new(algorithm, count, window).map_err(error_about(count_text))
    }

    #[inline]
    fn burst(&mut self, limit: Limit) -> Parsed<'a, Limit> {
        let text = self.word("the number after BURST")?;
        let burst = parse_amount(text, InvalidLimit::Burst)?;
        limit.with_burst(burst).map_err(error_about(text))
    }

    #[inline]
    fn name(&mut self, limit: Limit) -> Parsed<'a, Limit> {
        let text = self.word("the name after AS")?;
        limit.with_name(text).map_err(error_about(text))
    }

    #[inline]
    fn units(&mut self, limit: Limit) -> Parsed<'a, Limit> {
        let text = self.word("the number after UNITS")?;
        let units = parse_amount(text, InvalidLimit::Units)?;
        limit.with_units(units).map_err(error_about(text))
    }

    /// `strikes within duration`.
    fn ban(&mut self) -> Parsed<'a, BanPolicy> {
        let strikes = self.word("BAN strikes")?;
        let within = self.word("BAN within")?;
        let duration = self.word("BAN duration")?;
        let policy = BanPolicy::new(
            parse_amount(strikes, InvalidLimit::Strikes)?,
            parse_duration(within, InvalidLimit::Within)?,
            parse_duration(duration, InvalidLimit::BanDuration)?,
        );
        policy.map_err(|cause| {
            let text = if cause == InvalidLimit::Strikes {
                strikes
            } else if cause == InvalidLimit::Within {
                within
            } else {
                duration
            };
            GrammarError::Value(cause, text)
        })
    }
}

/// Reads a duration in milliseconds. A bad one is refused with `cause`.
pub fn parse_duration(text: &[u8], cause: InvalidLimit) -> Parsed<'_, u64> {
    parse_duration_ms(text).ok_or(GrammarError::Value(cause, text))
}

fn parse_amount(text: &[u8], cause: InvalidLimit) -> Parsed<'_, u64> {
    parse_whole(text).ok_or(GrammarError::Value(cause, text))
}

#[inline]
fn parse_window(text: &[u8]) -> Parsed<'_, Window> {
    if text.eq_ignore_ascii_case(b"month") {
        return Ok(Window::MONTH);
    }
    let ms = parse_duration(text, InvalidLimit::Window)?;
    Window::from_millis(ms).map_err(error_about(text))
}

/// Makes an error that quotes `text`, unless the cause is a conflict between several arguments.
fn error_about<'a>(text: &'a [u8]) -> impl Fn(InvalidLimit) -> GrammarError<'a> {
    move |cause| {
        let is_conflict = matches!(
            cause,
            InvalidLimit::BurstAlgorithm
                | InvalidLimit::BurstRefill
                | InvalidLimit::Month
                | InvalidLimit::MaxWaitAlgorithm
        );
        if is_conflict {
            GrammarError::Conflict(cause)
        } else {
            GrammarError::Value(cause, text)
        }
    }
}
