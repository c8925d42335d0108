//! Finds the values at a few paths, in JSON that comes in pieces.
//!
//! The push parsers on offer keep each string whole, and a response may have a huge one, such as an
//! image. This keeps only the start of each string, and the names of the first few levels. It does
//! not validate: the backend is trusted, and only what its strings quote is not.

use memchr::memchr2;
use tollgate_rules::{JsonPath, MAX_JSON_PATH_BYTES};

use super::Reading;

/// Enough for the longest name in a path, with every byte escaped as `\u00XX`.
const MAX_TOKEN_BYTES: usize = 6 * MAX_JSON_PATH_BYTES + 2;
/// It starts each document of `application/json-seq`.
const RECORD_SEPARATOR: u8 = 0x1e;

pub(super) struct JsonScan {
    targets: Vec<Target>,
    /// The length of the longest path.
    max_levels: usize,
    /// The open objects and arrays, as far as a path reaches.
    levels: Vec<Level>,
    /// How many more are open inside those.
    deeper: u64,
    state: State,
    /// The string or scalar that is being read, as it is written. It is cut past the maximum.
    token: Vec<u8>,
}

struct Target {
    path: JsonPath,
    reading: Reading,
}

enum Level {
    /// An object, before a member's name.
    ObjectStart,
    /// An object, in the member of this name. It is `None` if no path could have the name.
    Member(Option<String>),
    /// An array, in the element of this index.
    Element(u64),
}

#[derive(Clone, Copy)]
enum State {
    BetweenTokens,
    InString,
    AfterBackslash,
    /// In a number, `true`, `false` or `null`.
    InScalar,
    /// The text is not an object or an array, and is skipped.
    NotJson,
}

impl JsonScan {
    pub(super) fn new(paths: Vec<JsonPath>) -> JsonScan {
        let max_levels = paths.iter().map(|path| path.names().len()).max();
        let targets = paths.into_iter().map(|path| Target {
            path,
            reading: Reading::Missing,
        });
        JsonScan {
            targets: targets.collect(),
            max_levels: max_levels.unwrap_or(0),
            levels: Vec::new(),
            deeper: 0,
            state: State::BetweenTokens,
            token: Vec::new(),
        }
    }

    pub(super) fn reading(&self, path: &JsonPath) -> Reading {
        let target = self.targets.iter().find(|target| target.path == *path);
        target.map_or(Reading::Missing, |target| target.reading)
    }

    /// Starts a new document, however the last one ended. The readings stay.
    pub(super) fn restart(&mut self) {
        self.levels.clear();
        self.deeper = 0;
        self.state = State::BetweenTokens;
    }

    pub(super) fn feed(&mut self, mut bytes: &[u8]) {
        while let Some(&byte) = bytes.first() {
            let mut used = 1;
            match self.state {
                State::BetweenTokens => self.read_between_tokens(byte),
                State::InString => used = self.read_string(bytes),
                State::AfterBackslash => {
                    self.keep(&[byte]);
                    self.state = State::InString;
                }
                State::InScalar if byte.is_ascii_whitespace() || b",]}".contains(&byte) => {
                    self.end_scalar();
                    self.read_between_tokens(byte);
                }
                State::InScalar => self.keep(&[byte]),
                State::NotJson => return,
            }
            bytes = &bytes[used..];
        }
    }

    fn read_between_tokens(&mut self, byte: u8) {
        self.state = State::BetweenTokens;
        match byte {
            b' ' | b'\t' | b'\r' | b'\n' | RECORD_SEPARATOR => {}
            b'{' => self.open(Level::ObjectStart),
            b'[' => self.open(Level::Element(0)),
            _ if self.levels.is_empty() => self.state = State::NotJson,
            b'}' | b']' => self.close(),
            b',' => self.next_entry(),
            b':' => {}
            b'"' => self.start_token(State::InString, byte),
            _ => self.start_token(State::InScalar, byte),
        }
    }

    /// Reads up to the next quote or backslash, and gives the number of bytes used.
    fn read_string(&mut self, bytes: &[u8]) -> usize {
        let Some(index) = memchr2(b'"', b'\\', bytes) else {
            self.keep(bytes);
            return bytes.len();
        };
        self.keep(&bytes[..=index]);
        if bytes[index] == b'\\' {
            self.state = State::AfterBackslash;
        } else {
            self.state = State::BetweenTokens;
            self.end_string();
        }
        index + 1
    }

    fn open(&mut self, level: Level) {
        self.found_value(|_| Reading::Unreadable);
        if self.levels.len() < self.max_levels {
            self.levels.push(level);
        } else {
            self.deeper += 1;
        }
    }

    fn close(&mut self) {
        if self.deeper > 0 {
            self.deeper -= 1;
        } else {
            self.levels.pop();
        }
    }

    fn next_entry(&mut self) {
        if self.deeper > 0 {
            return;
        }
        match self.levels.last_mut() {
            Some(Level::Element(index)) => *index += 1,
            Some(level) => *level = Level::ObjectStart,
            None => {}
        }
    }

    fn start_token(&mut self, state: State, byte: u8) {
        self.state = state;
        self.token.clear();
        self.token.push(byte);
    }

    fn keep(&mut self, bytes: &[u8]) {
        let room = MAX_TOKEN_BYTES - self.token.len();
        self.token
            .extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    fn end_string(&mut self) {
        if self.deeper == 0
            && let Some(level @ Level::ObjectStart) = self.levels.last_mut()
        {
            *level = Level::Member(decode_string(&self.token));
            return;
        }
        // Protobuf's JSON, for one, writes 64-bit numbers as strings.
        self.found_value(|token| match decode_string(token) {
            Some(text) => Reading::of_text(text.as_bytes()),
            None => Reading::Unreadable,
        });
    }

    fn end_scalar(&mut self) {
        // Streams send `null` in every event but the one that has the value.
        if self.token != b"null" {
            self.found_value(Reading::of_text);
        }
    }

    /// Records a value, if a path leads here. `read` is given the token.
    fn found_value(&mut self, read: impl Fn(&[u8]) -> Reading) {
        if self.deeper > 0 {
            return;
        }
        for target in &mut self.targets {
            let names = target.path.names();
            let is_here = names.len() == self.levels.len()
                && self
                    .levels
                    .iter()
                    .zip(names)
                    .all(|(level, name)| level.is_at(name));
            if is_here {
                target.reading = read(&self.token);
            }
        }
    }
}

impl Level {
    fn is_at(&self, name: &str) -> bool {
        match self {
            Level::ObjectStart => false,
            Level::Member(member) => member.as_deref() == Some(name),
            Level::Element(index) => name.parse() == Ok(*index),
        }
    }
}

/// A string that was cut has lost its closing quote, and gives `None`.
fn decode_string(token: &[u8]) -> Option<String> {
    serde_json::from_slice(token).ok()
}
