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
    /// Counts the requests in flight. Each holds its places until its reservation ends.
    Concurrent,
}

/// Every algorithm, in the order of their discriminants.
pub const ALGORITHMS: [Algorithm; 6] = [
    Algorithm::Fixed,
    Algorithm::Log,
    Algorithm::Sliding,
    Algorithm::Token,
    Algorithm::Leaky,
    Algorithm::Concurrent,
];

/// Every accepted name. The short ones come first, because they are the most used.
const SPELLINGS: [(&str, Algorithm); 14] = [
    ("token", Algorithm::Token),
    ("fixed", Algorithm::Fixed),
    ("sliding", Algorithm::Sliding),
    ("leaky", Algorithm::Leaky),
    ("log", Algorithm::Log),
    ("concurrent", Algorithm::Concurrent),
    ("fixed_window", Algorithm::Fixed),
    ("sliding_log", Algorithm::Log),
    ("sliding_window_log", Algorithm::Log),
    ("sliding_window", Algorithm::Sliding),
    ("sliding_window_counter", Algorithm::Sliding),
    ("token_bucket", Algorithm::Token),
    ("gcra", Algorithm::Token),
    ("leaky_bucket", Algorithm::Leaky),
];

/// Finds an algorithm by any of its names, in any letter case, with `-` or `_`.
///
/// ```
/// # use tollgate_core::{Algorithm, parse_algorithm};
/// assert_eq!(parse_algorithm(b"Token-Bucket"), Some(Algorithm::Token));
/// assert_eq!(parse_algorithm(b"bucket"), None);
/// ```
pub fn parse_algorithm(name: &[u8]) -> Option<Algorithm> {
    // The usual spelling needs no folding.
    if let Some(algorithm) = ALGORITHMS
        .iter()
        .find(|algorithm| algorithm.name().as_bytes() == name)
    {
        return Some(*algorithm);
    }
    let is_spelled = |spelling: &str| {
        spelling.len() == name.len() && name.iter().map(normalize).eq(spelling.bytes())
    };
    let (_, algorithm) = SPELLINGS
        .iter()
        .find(|(spelling, _)| is_spelled(spelling))?;
    Some(*algorithm)
}

/// Whether an algorithm is a bucket, whose size is a burst that may differ from its count.
pub fn takes_burst(algorithm: Algorithm) -> bool {
    match algorithm {
        Algorithm::Token | Algorithm::Leaky => true,
        Algorithm::Fixed | Algorithm::Log | Algorithm::Sliding | Algorithm::Concurrent => false,
    }
}

fn normalize(byte: &u8) -> u8 {
    if *byte == b'-' {
        b'_'
    } else {
        byte.to_ascii_lowercase()
    }
}

impl Algorithm {
    /// The short name, as in commands.
    #[inline]
    pub fn name(self) -> &'static str {
        match self {
            Algorithm::Fixed => "fixed",
            Algorithm::Log => "log",
            Algorithm::Sliding => "sliding",
            Algorithm::Token => "token",
            Algorithm::Leaky => "leaky",
            Algorithm::Concurrent => "concurrent",
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
