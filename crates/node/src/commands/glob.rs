//! Redis's glob patterns, which match bytes: `*`, `?`, `[a-z]`, `[^a-z]` and `\` to escape.

const MAX_PATTERN_BYTES: usize = 4096;

#[derive(Debug, thiserror::Error)]
#[error("pattern must have at most {MAX_PATTERN_BYTES} bytes")]
pub(super) struct PatternTooLong;

pub(super) struct Glob {
    tokens: Vec<Token>,
}

enum Token {
    /// `*`: any run of bytes.
    Star,
    /// One byte from a set.
    OneOf(ByteSet),
}

/// Where matching starts again if what follows the latest `*` fails.
struct Retry {
    token_index: usize,
    text_index: usize,
}

impl Glob {
    pub(super) fn parse(mut pattern: &[u8]) -> Result<Glob, PatternTooLong> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(PatternTooLong);
        }
        let mut tokens = Vec::new();
        loop {
            let (token, rest) = match pattern {
                [] => return Ok(Glob { tokens }),
                [b'*', rest @ ..] => (Token::Star, rest),
                [b'?', rest @ ..] => (Token::OneOf(ByteSet::EMPTY.complement()), rest),
                [b'[', b'^', rest @ ..] => {
                    let (set, rest) = parse_class(rest);
                    (Token::OneOf(set.complement()), rest)
                }
                [b'[', rest @ ..] => {
                    let (set, rest) = parse_class(rest);
                    (Token::OneOf(set), rest)
                }
                [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                    (Token::OneOf(ByteSet::EMPTY.with(*byte)), rest)
                }
            };
            tokens.push(token);
            pattern = rest;
        }
    }

    /// Whether the pattern matches the whole of `text`.
    ///
    /// Only the latest `*` is ever retried, since it can absorb whatever an earlier one could.
    /// So there is at most one retry for each byte of the text, whatever the pattern.
    pub(super) fn is_match(&self, text: &[u8]) -> bool {
        let mut token_index = 0;
        let mut text_index = 0;
        let mut retry = None;
        while let Some(byte) = text.get(text_index) {
            match self.tokens.get(token_index) {
                Some(Token::Star) => {
                    token_index += 1;
                    retry = Some(Retry {
                        token_index,
                        text_index,
                    });
                }
                Some(Token::OneOf(set)) if set.contains(*byte) => {
                    token_index += 1;
                    text_index += 1;
                }
                Some(Token::OneOf(_)) | None => {
                    let Some(retry) = &mut retry else {
                        return false;
                    };
                    // The `*` takes one more byte.
                    retry.text_index += 1;
                    token_index = retry.token_index;
                    text_index = retry.text_index;
                }
            }
        }
        let unused = &self.tokens[token_index..];
        unused.iter().all(|token| matches!(token, Token::Star))
    }
}

/// Reads a class from after its `[`, and returns the rest of the pattern too.
/// As in Redis, the `]` may be missing, and a range may run backwards.
fn parse_class(mut pattern: &[u8]) -> (ByteSet, &[u8]) {
    let mut set = ByteSet::EMPTY;
    loop {
        let (from, to, rest) = match pattern {
            [] => return (set, pattern),
            [b']', rest @ ..] => return (set, rest),
            [b'\\', byte, rest @ ..] => (*byte, *byte, rest),
            [from, b'-', to, rest @ ..] => (*from, *to, rest),
            [byte, rest @ ..] => (*byte, *byte, rest),
        };
        for byte in from.min(to)..=from.max(to) {
            set = set.with(byte);
        }
        pattern = rest;
    }
}

/// One bit for each of the 256 bytes.
#[derive(Clone, Copy)]
struct ByteSet([u64; 4]);

impl ByteSet {
    const EMPTY: ByteSet = ByteSet([0; 4]);

    fn with(mut self, byte: u8) -> ByteSet {
        self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
        self
    }

    fn complement(self) -> ByteSet {
        ByteSet(self.0.map(|bits| !bits))
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] & (1 << (byte % 64)) != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_match(pattern: &str, text: &str) -> bool {
        let glob = Glob::parse(pattern.as_bytes()).unwrap();
        glob.is_match(text.as_bytes())
    }

    #[test]
    fn patterns_match_as_in_redis() {
        for (pattern, matching, other) in [
            ("user:*", "user:\n{1}", "a user:1"),
            ("h?llo", "hallo", "hllo"),
            ("h[ae]llo", "hello", "hillo"),
            ("h[^e]llo", "hallo", "hello"),
            ("[z-a]", "m", "M"),
            (r"a\*[\]]", "a*]", "ab]"),
            ("{a,b}.+", "{a,b}.+", "a.+"),
            ("a[^]", "ab", "a"),
            ("a[bc", "ac", "a[bc"),
            ("*ab*c**", "aabxbc", "aaxbc"),
            ("??", "é", "e"),
            (r"a\", r"a\", "a"),
            ("", "", "a"),
        ] {
            assert!(is_match(pattern, matching), "{pattern}");
            assert!(!is_match(pattern, other), "{pattern}");
        }
    }

    /// A matcher that retried every `*` would never finish this.
    #[test]
    fn many_stars_do_not_take_exponential_time() {
        let pattern = "a*".repeat(500) + "b";
        let text = "a".repeat(1000);
        assert!(!is_match(&pattern, &text));
        assert!(is_match(&pattern, &(text + "b")));
    }

    #[test]
    fn a_pattern_has_a_longest_length() {
        assert!(Glob::parse(&[b'*'; MAX_PATTERN_BYTES]).is_ok());
        assert!(Glob::parse(&[b'*'; MAX_PATTERN_BYTES + 1]).is_err());
    }
}
