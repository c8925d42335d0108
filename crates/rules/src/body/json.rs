//! Finds a field in JSON, in one pass and at any depth of nesting.

use std::borrow::Cow;

use super::json_tokens::{Token, Tokens, to_utf8, unescape};
use super::{Field, FirstAndLast};
use crate::json_pointer::parse_keys;

/// It bounds the recursion, which only follows the pointer.
const MAX_POINTER_KEYS: usize = 32;

/// RFC 6901's path to a value, such as `/messages/0/role`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct JsonPointer {
    text: String,
    keys: Vec<String>,
}

impl JsonPointer {
    pub(crate) fn parse(text: &str) -> Result<JsonPointer, &'static str> {
        let keys = parse_keys(text)?;
        if keys.len() > MAX_POINTER_KEYS {
            return Err("a JSON pointer has at most 32 keys");
        }
        let text = text.to_owned();
        Ok(JsonPointer { text, keys })
    }

    /// Where a form's `user[email]` is when the form is sent as JSON.
    pub(super) fn for_form_field(name: &str) -> JsonPointer {
        let keys = name.split(['[', ']']).filter(|key| !key.is_empty());
        JsonPointer {
            text: name.to_owned(),
            keys: keys.take(MAX_POINTER_KEYS).map(str::to_owned).collect(),
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }
}

/// Whatever follows the first object or array is ignored, as Go's decoder ignores it.
pub(super) fn read(body: &[u8], pointer: &JsonPointer, field: &mut Field) {
    let text = to_utf8(body);
    let mut tokens = Tokens { rest: &text };
    let Some(first @ Token::Punctuation(b'{' | b'[')) = tokens.next() else {
        return;
    };
    let mut search = Search {
        tokens,
        exact: FirstAndLast::default(),
        field,
    };
    if search.value(first, &pointer.keys, true).is_none() {
        search.field.mark_unreadable();
    }
    search.exact.add_to(search.field);
}

/// Each method gives `None` if the text is not JSON.
struct Search<'a> {
    tokens: Tokens<'a>,
    /// The values whose keys are spelled as the pointer's are. All other values go to `field`.
    exact: FirstAndLast<'a>,
    field: &'a mut Field,
}

impl<'a> Search<'a> {
    /// Looks for `keys` in the value that starts with `first`.
    fn value(&mut self, first: Token<'a>, keys: &[String], is_exact: bool) -> Option<()> {
        match (first, keys) {
            (Token::Punctuation(b'{'), [key, rest @ ..]) => self.object(key, rest, is_exact),
            (Token::Punctuation(b'['), [key, rest @ ..]) => self.array(key, rest, is_exact),
            (Token::Punctuation(b'['), []) => self.elements(),
            (Token::Punctuation(_), []) => {
                self.field.mark_unreadable();
                self.skip(first)
            }
            (_, []) => {
                match scalar(first) {
                    Some(value) if is_exact => self.exact.push(value),
                    Some(value) => self.field.add(&value),
                    None => {}
                }
                Some(())
            }
            (_, [_, ..]) => self.skip(first),
        }
    }

    fn object(&mut self, wanted: &str, rest: &[String], is_exact: bool) -> Option<()> {
        loop {
            let key = match self.tokens.next()? {
                Token::Punctuation(b'}') => return Some(()),
                Token::Punctuation(b',') => continue,
                Token::Punctuation(_) => return None,
                Token::Quoted(key) | Token::Bare(key) => unescape(key),
            };
            let Token::Punctuation(b':') = self.tokens.next()? else {
                return None;
            };
            let first = self.tokens.next()?;
            if key == wanted.as_bytes() {
                self.value(first, rest, is_exact)?;
            } else if is_same_but_for_case(&key, wanted) {
                self.value(first, rest, false)?;
            } else {
                self.skip(first)?;
            }
        }
    }

    fn array(&mut self, wanted: &str, rest: &[String], is_exact: bool) -> Option<()> {
        let wanted_index = wanted.parse::<usize>().ok();
        let mut index = 0;
        loop {
            match self.tokens.next()? {
                Token::Punctuation(b']') => return Some(()),
                Token::Punctuation(b',') => index += 1,
                first if wanted_index == Some(index) => self.value(first, rest, is_exact)?,
                first => self.skip(first)?,
            }
        }
    }

    /// Takes each element of an array for a value, since JavaScript turns `["a"]` into `"a"`.
    fn elements(&mut self) -> Option<()> {
        let mut depth = 1_usize;
        while depth > 0 {
            match self.tokens.next()? {
                Token::Punctuation(b'[') => depth += 1,
                Token::Punctuation(b']') => depth -= 1,
                Token::Punctuation(b',') => {}
                first => self.value(first, &[], false)?,
            }
        }
        Some(())
    }

    fn skip(&mut self, first: Token) -> Option<()> {
        let mut depth = match first {
            Token::Punctuation(b'{' | b'[') => 1_usize,
            Token::Punctuation(_) => return None,
            Token::Quoted(_) | Token::Bare(_) => 0,
        };
        while depth > 0 {
            match self.tokens.next()? {
                Token::Punctuation(b'{' | b'[') => depth += 1,
                Token::Punctuation(b'}' | b']') => depth -= 1,
                Token::Punctuation(_) | Token::Quoted(_) | Token::Bare(_) => {}
            }
        }
        Some(())
    }
}

/// Go and ASP.NET match keys in any letter case. Go also takes `ſ` for `s`.
fn is_same_but_for_case(key: &[u8], wanted: &str) -> bool {
    if key.is_ascii() {
        return key.eq_ignore_ascii_case(wanted.as_bytes());
    }
    let fold = |letter: char| letter.to_uppercase().flat_map(char::to_lowercase);
    let key = String::from_utf8_lossy(key);
    key.chars().flat_map(fold).eq(wanted.chars().flat_map(fold))
}

/// A value as text. `null` is no value.
fn scalar(token: Token<'_>) -> Option<Cow<'_, [u8]>> {
    match token {
        Token::Quoted(text) => Some(unescape(text)),
        Token::Bare(b"null") | Token::Punctuation(_) => None,
        Token::Bare(word) => Some(normalize_number(word).map_or(Cow::Borrowed(word), Cow::Owned)),
    }
}

/// Spells `42.0` and `4.2e1` as `42`. A long integer keeps all its digits.
fn normalize_number(word: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(word).ok()?;
    if let Ok(integer) = text.parse::<i128>() {
        return Some(integer.to_string().into_bytes());
    }
    let number: f64 = text.parse().ok()?;
    if !number.is_finite() {
        return None;
    }
    // Adding zero turns -0 into 0.
    Some((number + 0.0).to_string().into_bytes())
}
