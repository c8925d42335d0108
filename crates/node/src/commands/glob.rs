//! Redis's glob patterns, which match bytes: `*`, `?`, `[a-z]`, `[^a-z]` and `\` to escape.

const MAX_PATTERN_BYTES: usize = 4096;
const WORD_BITS: usize = u64::BITS as usize;

#[derive(Debug, thiserror::Error)]
#[error("pattern must have at most {MAX_PATTERN_BYTES} bytes")]
pub(super) struct PatternTooLong;

/// A pattern as an automaton. State n means that the first n tokens other than `*` have matched.
///
/// Matching follows every state at once, as the bits of a few words (the shift-and algorithm). So it
/// never backtracks, and its time depends only on the lengths of the pattern and the text.
pub(super) struct Glob {
    words: Vec<StateWord>,
    final_state: usize,
}

/// The transitions of 64 states, with a bit for each.
struct StateWord {
    /// For each byte, the states that it leads to from the state before.
    entered_by: [u64; 256],
    /// The states that any byte leads to, which is what `?` does.
    entered_by_any: u64,
    /// The states that are followed by `*`, and so last through any byte.
    kept: u64,
}

impl StateWord {
    const EMPTY: StateWord = StateWord {
        entered_by: [0; 256],
        entered_by_any: 0,
        kept: 0,
    };
}

impl Glob {
    pub(super) fn parse(mut pattern: &[u8]) -> Result<Glob, PatternTooLong> {
        if pattern.len() > MAX_PATTERN_BYTES {
            return Err(PatternTooLong);
        }
        let mut words = vec![StateWord::EMPTY];
        let mut state = 0;
        while let [first, rest @ ..] = pattern {
            if *first == b'*' {
                words[state / WORD_BITS].kept |= bit_of(state);
                pattern = rest;
                continue;
            }
            state += 1;
            if state / WORD_BITS == words.len() {
                words.push(StateWord::EMPTY);
            }
            let word = &mut words[state / WORD_BITS];
            let bit = bit_of(state);
            pattern = match (first, rest) {
                (b'?', rest) => {
                    word.entered_by_any |= bit;
                    rest
                }
                (b'[', [b'^', class @ ..]) => {
                    let rest = parse_class(class, word, bit);
                    for states in &mut word.entered_by {
                        *states ^= bit;
                    }
                    rest
                }
                (b'[', class) => parse_class(class, word, bit),
                (b'\\', [byte, rest @ ..]) | (byte, rest) => {
                    word.entered_by[usize::from(*byte)] |= bit;
                    rest
                }
            };
        }
        Ok(Glob {
            words,
            final_state: state,
        })
    }

    /// How many times matching may go over a text: once for each 64 tokens.
    pub(super) fn passes(&self) -> usize {
        self.words.len()
    }

    /// Whether the pattern matches the whole of `text`.
    pub(super) fn is_match(&self, text: &[u8]) -> bool {
        if text.len() < self.final_state {
            return false;
        }
        let mut active = vec![0; self.words.len()];
        active[0] = bit_of(0);
        for byte in text {
            let mut carry = 0;
            let mut any_active = 0;
            for (states, word) in active.iter_mut().zip(&self.words) {
                let entered = word.entered_by[usize::from(*byte)] | word.entered_by_any;
                let advanced = (*states << 1) | carry;
                carry = *states >> (WORD_BITS - 1);
                *states = (advanced & entered) | (*states & word.kept);
                any_active |= *states;
            }
            if any_active == 0 {
                return false;
            }
        }
        active[self.final_state / WORD_BITS] & bit_of(self.final_state) != 0
    }
}

fn bit_of(state: usize) -> u64 {
    1 << (state % WORD_BITS)
}

/// Reads a class from after its `[`, and sets `bit` for its bytes. Returns the rest of the pattern.
/// As in Redis, the `]` may be missing, and a range may run backwards.
fn parse_class<'a>(mut pattern: &'a [u8], word: &mut StateWord, bit: u64) -> &'a [u8] {
    loop {
        let (from, to, rest) = match pattern {
            [] => return pattern,
            [b']', rest @ ..] => return rest,
            [b'\\', byte, rest @ ..] => (*byte, *byte, rest),
            [from, b'-', to, rest @ ..] => (*from, *to, rest),
            [byte, rest @ ..] => (*byte, *byte, rest),
        };
        for byte in from.min(to)..=from.max(to) {
            word.entered_by[usize::from(byte)] |= bit;
        }
        pattern = rest;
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
    fn a_match_crosses_every_word_of_states() {
        for gap in [0, 61, 62, 63, 64, 126, 127, 900] {
            let pattern = format!("*a{}c*", "?".repeat(gap));
            assert!(is_match(&pattern, &format!("xxa{}cx", "b".repeat(gap))));
            assert!(!is_match(&pattern, &format!("xa{}cx", "b".repeat(gap + 1))));
        }
    }

    #[test]
    fn a_pattern_has_a_longest_length() {
        assert!(Glob::parse(&[b'*'; MAX_PATTERN_BYTES]).is_ok());
        assert!(Glob::parse(&[b'*'; MAX_PATTERN_BYTES + 1]).is_err());
    }
}
