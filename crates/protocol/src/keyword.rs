//! The keywords among a request's limits and options.

use tollgate_core::Operation;

/// `algo count window`.
const LIMIT_WORDS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keyword {
    As,
    And,
    Cost,
    Units,
    Burst,
    Id,
    Keep,
    All,
    Key,
    Start,
    MaxWait,
    Ban,
}

impl Keyword {
    const EVERY: [Keyword; 12] = [
        Keyword::As,
        Keyword::And,
        Keyword::Cost,
        Keyword::Units,
        Keyword::Burst,
        Keyword::Id,
        Keyword::Keep,
        Keyword::All,
        Keyword::Key,
        Keyword::Start,
        Keyword::MaxWait,
        Keyword::Ban,
    ];
    /// These may be given again for each limit.
    const PER_LIMIT: [Keyword; 5] = [
        Keyword::And,
        Keyword::Burst,
        Keyword::As,
        Keyword::Units,
        Keyword::Start,
    ];

    /// The commonest are first compared exactly, which is several times faster.
    #[inline]
    pub(crate) fn parse(word: &[u8]) -> Option<Keyword> {
        match word {
            b"AS" => Some(Keyword::As),
            b"AND" => Some(Keyword::And),
            b"COST" => Some(Keyword::Cost),
            b"UNITS" => Some(Keyword::Units),
            _ => Keyword::EVERY.into_iter().find(|keyword| keyword.is(word)),
        }
    }

    #[inline]
    pub(crate) fn is(self, word: &[u8]) -> bool {
        word.eq_ignore_ascii_case(self.name().as_bytes())
    }

    #[inline]
    pub(crate) fn name(self) -> &'static str {
        match self {
            Keyword::As => "AS",
            Keyword::And => "AND",
            Keyword::Cost => "COST",
            Keyword::Units => "UNITS",
            Keyword::Burst => "BURST",
            Keyword::Id => "ID",
            Keyword::Keep => "KEEP",
            Keyword::All => "ALL",
            Keyword::Key => "KEY",
            Keyword::Start => "START",
            Keyword::MaxWait => "MAXWAIT",
            Keyword::Ban => "BAN",
        }
    }

    /// The commands that the keyword belongs to, if this operation is not among them.
    #[inline]
    pub(crate) fn other_commands(self, operation: Operation) -> Option<&'static str> {
        let (applies, commands) = match self {
            Keyword::MaxWait | Keyword::All | Keyword::Key => (
                matches!(operation, Operation::Hit | Operation::Peek),
                "RL.HIT and RL.PEEK",
            ),
            Keyword::Ban | Keyword::Id | Keyword::Keep => (operation == Operation::Hit, "RL.HIT"),
            Keyword::As
            | Keyword::And
            | Keyword::Cost
            | Keyword::Units
            | Keyword::Burst
            | Keyword::Start => return None,
        };
        if applies { None } else { Some(commands) }
    }

    /// How many words follow it. For `AND` and `KEY`, those of their limit are not counted.
    fn value_count(self) -> usize {
        match self {
            Keyword::And | Keyword::All => 0,
            Keyword::Ban => 3,
            Keyword::As
            | Keyword::Cost
            | Keyword::Units
            | Keyword::Burst
            | Keyword::Id
            | Keyword::Keep
            | Keyword::Key
            | Keyword::Start
            | Keyword::MaxWait => 1,
        }
    }
}

/// The keywords that have been given.
#[derive(Default)]
pub(crate) struct SeenKeywords([bool; Keyword::EVERY.len()]);

impl SeenKeywords {
    /// Returns false if the keyword has been given already.
    #[inline]
    pub(crate) fn insert(&mut self, keyword: Keyword) -> bool {
        !std::mem::replace(&mut self.0[keyword as usize], true)
    }

    #[inline]
    pub(crate) fn start_next_limit(&mut self) {
        for keyword in Keyword::PER_LIMIT {
            self.0[keyword as usize] = false;
        }
    }
}

/// The keys after `KEY`, among the words after a request's first key. No limit is parsed.
///
/// If [`parse_request`](crate::parse_request) accepts the words, it finds exactly these keys.
pub fn other_keys<'a>(words: impl Iterator<Item = &'a [u8]>) -> impl Iterator<Item = &'a [u8]> {
    // Values are skipped, since a counter's name or an id may be spelled `KEY`.
    let mut words = words.skip(LIMIT_WORDS);
    std::iter::from_fn(move || {
        loop {
            let keyword = Keyword::parse(words.next()?)?;
            if keyword != Keyword::And {
                skip(&mut words, keyword.value_count());
            } else if Keyword::Key.is(words.next()?) {
                let key = words.next()?;
                skip(&mut words, LIMIT_WORDS);
                return Some(key);
            } else {
                skip(&mut words, LIMIT_WORDS - 1);
            }
        }
    })
}

/// Where the word after `ID` is, among the words after a request's key. No limit is parsed.
///
/// It is right for words that [`parse_request`](crate::parse_request) accepts, and that have no `KEY`.
pub(crate) fn id_position<'a>(words: impl Iterator<Item = &'a [u8]>) -> Option<usize> {
    let mut words = words.enumerate().skip(LIMIT_WORDS);
    loop {
        let (_, word) = words.next()?;
        let keyword = Keyword::parse(word)?;
        if keyword == Keyword::Id {
            return Some(words.next()?.0);
        }
        skip(&mut words, keyword.value_count());
        if keyword == Keyword::And {
            skip(&mut words, LIMIT_WORDS);
        }
    }
}

fn skip(words: &mut impl Iterator, count: usize) {
    for _ in 0..count {
        words.next();
    }
}
