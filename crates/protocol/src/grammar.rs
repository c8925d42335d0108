//! The limits and options of `RL.HIT`, `RL.PEEK`, `RL.CHARGE`, `RL.REFUND` and `RL.SETTLE`.
//!
//! ```text
//! limit [AND [KEY key] limit]... [COST n] [MAXWAIT duration] [BAN strikes within duration]
//!     [ID id [KEEP duration]] [ALL]
//! limit = algo count window [BURST n] [AS name] [UNITS n] [START first|time]
//! ```
//!
//! Options come in any order. `BURST`, `AS`, `UNITS` and `START` apply to the limit before them.

use tollgate_core::{
    BanPolicy, InvalidLimit, Limit, Operation, Request, Start, Window, check_key, parse_algorithm,
    parse_calendar_window, parse_duration_ms,
};

use crate::keyword::{Keyword, SeenKeywords};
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
    #[error("algo must be fixed, log, sliding, token, leaky or concurrent, not {}", Quoted(.0))]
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
    /// `KEY` is anywhere but just after `AND`.
    #[error("syntax error: KEY must come just after AND")]
    KeyWithoutAnd,
    /// A word is not an option.
    #[error("syntax error: expected AND, BURST, AS, UNITS, START, COST, MAXWAIT, BAN, ID, KEEP or ALL, not {}", Quoted(.0))]
    UnknownOption(&'a [u8]),
}

type Parsed<'a, T> = Result<T, GrammarError<'a>>;

/// The options for the whole request. They are set last, since some depend on the limits.
#[derive(Default)]
struct RequestOptions<'a> {
    cost: Option<&'a [u8]>,
    max_wait: Option<&'a [u8]>,
    ban: Option<BanPolicy>,
    id: Option<&'a [u8]>,
    keep: Option<&'a [u8]>,
    wants_all: bool,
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
        if let Some(id) = self.id {
            request.set_id(id).map_err(error_about(id))?;
        }
        if let Some(text) = self.keep {
            if self.id.is_none() {
                return Err(GrammarError::Conflict(InvalidLimit::KeepWithoutId));
            }
            let ms = parse_duration(text, InvalidLimit::Keep)?;
            request.set_keep_ms(ms).map_err(error_about(text))?;
        }
        if self.wants_all {
            request.set_wants_all();
        }
        Ok(())
    }
}

/// Reads limits and options into `request`, which is reused so that nothing is allocated.
///
/// A settlement has the grammar of a charge.
pub fn parse_request<'a>(
    operation: Operation,
    words: impl Iterator<Item = &'a [u8]>,
    request: &mut Request,
) -> Parsed<'a, ()> {
    let mut parser = Parser { words };
    let algorithm = parser.word("algo")?;
    let mut limit = parser.limit(algorithm)?;
    let mut place = Place::First;
    let mut seen = SeenKeywords::default();
    let mut options = RequestOptions::default();
    while let Some(word) = parser.words.next() {
        let keyword = Keyword::parse(word).ok_or(GrammarError::UnknownOption(word))?;
        if !seen.insert(keyword) {
            return Err(GrammarError::Twice(keyword.name()));
        }
        check_applies(keyword, operation)?;
        match keyword {
            Keyword::Burst => limit = parser.burst(limit)?,
            Keyword::As => limit = parser.name(limit)?,
            Keyword::Units => limit = parser.units(limit)?,
            Keyword::Start => limit = parser.start(limit)?,
            Keyword::Cost => options.cost = Some(parser.word("the number after COST")?),
            Keyword::MaxWait => options.max_wait = Some(parser.word("the duration after MAXWAIT")?),
            Keyword::Ban => options.ban = Some(parser.ban()?),
            Keyword::Id => options.id = Some(parser.word("the id after ID")?),
            Keyword::Keep => options.keep = Some(parser.word("the duration after KEEP")?),
            Keyword::All => options.wants_all = true,
            Keyword::Key => return Err(GrammarError::KeyWithoutAnd),
            Keyword::And => {
                let (next_place, next_limit) = parser.next_limit(operation)?;
                add_limit(request, limit, place)?;
                limit = next_limit;
                place = next_place;
                seen.start_next_limit();
            }
        }
    }
    add_limit(request, limit, place)?;
    options.apply_to(request)
}

/// Refuses an option that belongs to other commands.
#[inline]
fn check_applies(keyword: Keyword, operation: Operation) -> Parsed<'static, ()> {
    match keyword.other_commands(operation) {
        None => Ok(()),
        Some(commands) => Err(GrammarError::Misplaced {
            option: keyword.name(),
            commands,
        }),
    }
}

/// Where a limit goes in a request.
#[derive(Clone, Copy)]
enum Place<'a> {
    /// It replaces whatever the reused request held.
    First,
    SameKey,
    OtherKey(&'a [u8]),
}

#[inline(always)]
fn add_limit(request: &mut Request, limit: Limit, place: Place) -> Parsed<'static, ()> {
    let added = match place {
        Place::First => {
            request.restart(limit);
            Ok(())
        }
        Place::SameKey => request.push(limit),
        Place::OtherKey(key) => request.push_on_key(key, limit),
    };
    added.map_err(GrammarError::Conflict)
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

    /// `[KEY key] algo count window`.
    #[inline]
    fn next_limit(&mut self, operation: Operation) -> Parsed<'a, (Place<'a>, Limit)> {
        let mut place = Place::SameKey;
        let mut word = self.word("algo")?;
        if Keyword::Key.is(word) {
            check_applies(Keyword::Key, operation)?;
            let key = self.word("the key after KEY")?;
            check_key(key).map_err(error_about(key))?;
            place = Place::OtherKey(key);
            word = self.word("algo")?;
        }
        Ok((place, self.limit(word)?))
    }

    /// `count window`, after the name of an algorithm.
    #[inline]
    fn limit(&mut self, name: &'a [u8]) -> Parsed<'a, Limit> {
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

    fn start(&mut self, limit: Limit) -> Parsed<'a, Limit> {
        let text = self.word("the time after START")?;
        let start: Result<Start, _> = String::from_utf8_lossy(text).parse();
        start
            .and_then(|start| limit.with_start(start))
            .map_err(error_about(text))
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

#[inline]
fn parse_amount(text: &[u8], cause: InvalidLimit) -> Parsed<'_, u64> {
    parse_whole(text).ok_or(GrammarError::Value(cause, text))
}

#[inline]
fn parse_window(text: &[u8]) -> Parsed<'_, Window> {
    match parse_duration_ms(text) {
        Some(ms) => Window::from_millis(ms).map_err(error_about(text)),
        None => parse_calendar_window(text).ok_or(GrammarError::Value(InvalidLimit::Window, text)),
    }
}

/// Makes an error that quotes `text`, unless the cause is a conflict between several arguments.
fn error_about<'a>(text: &'a [u8]) -> impl Fn(InvalidLimit) -> GrammarError<'a> {
    move |cause| {
        let is_conflict = matches!(
            cause,
            InvalidLimit::BurstAlgorithm
                | InvalidLimit::BurstRefill
                | InvalidLimit::Month
                | InvalidLimit::Year
                | InvalidLimit::StartAlgorithm
                | InvalidLimit::MaxWaitAlgorithm
        );
        if is_conflict {
            GrammarError::Conflict(cause)
        } else {
            GrammarError::Value(cause, text)
        }
    }
}
