//! Redis's glob patterns, as regular expressions, which match in linear time.

use regex::bytes::Regex;

use super::Refusal;

const MAX_PATTERN_BYTES: usize = 4096;

pub(super) fn compile(mut pattern: &[u8]) -> Result<Regex, Refusal> {
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!("pattern must have at most {MAX_PATTERN_BYTES} bytes").into());
    }
    let mut regex = String::from(r"(?s-u)\A");
    loop {
        let (piece, rest) = match pattern {
            [] => return Regex::new(&(regex + r"\z")).map_err(|_| "pattern is too complex".into()),
            [b'*', rest @ ..] => (".*".to_owned(), rest),
            [b'?', rest @ ..] => (".".to_owned(), rest),
            [b'[', b'^', rest @ ..] => class("^", rest),
            [b'[', rest @ ..] => class("", rest),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (format!(r"\x{byte:02x}"), rest),
        };
        regex += &piece;
        pattern = rest;
    }
}

/// Translates a class from after its bracket, and gives what follows it.
fn class<'a>(negation: &str, mut pattern: &'a [u8]) -> (String, &'a [u8]) {
    // An intersection of nothing, so that a class with no members is still valid.
    let mut members = String::from("[a&&b]");
    loop {
        let (from, to, rest) = match pattern {
            [] | [b']', ..] => {
                return (
                    format!("[{negation}{members}]"),
                    pattern.get(1..).unwrap_or_default(),
                );
            }
            [b'\\', byte, rest @ ..] => (byte, byte, rest),
            [from, b'-', to, rest @ ..] => (from, to, rest),
            [byte, rest @ ..] => (byte, byte, rest),
        };
        members += &format!(r"\x{:02x}-\x{:02x}", from.min(to), from.max(to));
        pattern = rest;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn patterns_match_as_in_redis() {
        for (pattern, yes, no) in [
            ("user:*", "user:\n{1}", "a user:1"),
            ("h?llo", "hallo", "hllo"),
            ("h[ae]llo", "hello", "hillo"),
            ("h[^e]llo", "hallo", "hello"),
            ("[z-a]", "m", "M"),
            (r"a\*[\]]", "a*]", "ab]"),
            ("{a,b}.+", "{a,b}.+", "a.+"),
            ("a[^]", "ab", "a"),
            ("a[bc", "ac", "a[bc"),
        ] {
            let regex = super::compile(pattern.as_bytes()).ok().unwrap();
            assert!(
                regex.is_match(yes.as_bytes()) && !regex.is_match(no.as_bytes()),
                "{pattern}"
            );
        }
    }
}
