//! The names of the algorithms.

use std::fmt;

/// How a limit counts.
///
/// ```
/// # use tollgate_core::Algorithm;
/// assert_eq!(Algorithm::Token.name(), "token");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// Counts in windows that start at multiples of their length.
    Fixed,
    /// Remembers each hit for one window.
    Log,
    /// Estimates the last window from two fixed ones.
    Sliding,
    /// A bucket of tokens that refills continuously.
    Token,
    /// A queue that drains continuously, and tells each hit how long to hold.
    Leaky,
}

const SPELLINGS: [(&str, Algorithm); 13] = [
    ("token", Algorithm::Token),
    ("fixed", Algorithm::Fixed),
    ("sliding", Algorithm::Sliding),
    ("leaky", Algorithm::Leaky),
    ("log", Algorithm::Log),
    ("fixed_window", Algorithm::Fixed),
    ("sliding_log", Algorithm::Log),
    ("sliding_window_log", Algorithm::Log),
    ("sliding_window", Algorithm::Sliding),
    ("sliding_window_counter", Algorithm::Sliding),
    ("token_bucket", Algorithm::Token),
    ("gcra", Algorithm::Token),
    ("leaky_bucket", Algorithm::Leaky),
];

impl Algorithm {
    /// Every algorithm, in the order of their discriminants.
    #[doc(hidden)]
    pub const ALL: [Algorithm; 5] = [
        Algorithm::Fixed,
        Algorithm::Log,
        Algorithm::Sliding,
        Algorithm::Token,
        Algorithm::Leaky,
    ];

    /// Finds an algorithm by any of its names, in any letter case, with `-` or `_`.
    #[doc(hidden)]
    pub fn from_name(name: &[u8]) -> Option<Algorithm> {
        let plain = |b: &u8| {
            if *b == b'-' {
                b'_'
            } else {
                b.to_ascii_lowercase()
            }
        };
        let spelled = |spelling: &str| {
            spelling.len() == name.len() && name.iter().map(plain).eq(spelling.bytes())
        };
        SPELLINGS
            .iter()
            .find(|(spelling, _)| spelled(spelling))
            .map(|(_, algorithm)| *algorithm)
    }

    /// The short name, as in commands.
    pub fn name(self) -> &'static str {
        match self {
            Algorithm::Fixed => "fixed",
            Algorithm::Log => "log",
            Algorithm::Sliding => "sliding",
            Algorithm::Token => "token",
            Algorithm::Leaky => "leaky",
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
