//! Writes replies straight into an output buffer.

use std::fmt::{self, Display};

use tollgate_core::Decision;

/// The version of RESP that a connection speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    /// What every connection starts with.
    #[default]
    Resp2 = 2,
    /// After `HELLO 3`.
    Resp3 = 3,
}

/// Shows a client's bytes in a message: quoted, escaped and cut short.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.0[..self.0.len().min(64)];
        write!(f, "'{}{}'", shown.escape_ascii(), if shown.len() < self.0.len() { "..." } else { "" })
    }
}

/// Replies on their way to a client.
#[derive(Debug, Default)]
pub struct Replies {
    /// What has been written.
    pub bytes: Vec<u8>,
    /// How maps, sets, texts and nulls are written.
    pub version: Version,
}

impl Replies {
    fn line(&mut self, kind: u8, text: &[u8]) {
        self.bytes.push(kind);
        self.bytes.extend_from_slice(text);
        self.bytes.extend_from_slice(b"\r\n");
    }

    fn number(&mut self, kind: u8, number: impl itoa::Integer) {
        self.line(kind, itoa::Buffer::new().format(number).as_bytes());
    }

    /// `+OK`.
    pub fn ok(&mut self) {
        self.simple("OK");
    }

    /// A simple string.
    pub fn simple(&mut self, text: &'static str) {
        self.line(b'+', text.as_bytes());
    }

    /// An error, which starts with its code. Line ends in it become spaces.
    pub fn error(&mut self, message: impl Display) {
        self.line(b'-', message.to_string().replace(['\r', '\n'], " ").as_bytes());
    }

    /// An integer.
    pub fn integer(&mut self, number: impl itoa::Integer) {
        self.number(b':', number);
    }

    /// A bulk string.
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.number(b'$', bytes.len());
        self.bytes.extend_from_slice(bytes);
        self.bytes.extend_from_slice(b"\r\n");
    }

    /// Text that is shown to a person as it is.
    pub fn text(&mut self, text: &str) {
        match self.version {
            Version::Resp2 => self.bulk(text),
            Version::Resp3 => {
                self.number(b'=', text.len() + 4);
                self.bytes.extend_from_slice(format!("txt:{text}\r\n").as_bytes());
            }
        }
    }

    /// No value.
    pub fn null(&mut self) {
        self.bytes.extend_from_slice(if self.version == Version::Resp2 { b"$-1\r\n" } else { b"_\r\n" });
    }

    /// The start of an array of `len` elements.
    pub fn array(&mut self, len: usize) {
        self.number(b'*', len);
    }

    /// The start of a set of `len` elements.
    pub fn set(&mut self, len: usize) {
        self.number(if self.version == Version::Resp2 { b'*' } else { b'~' }, len);
    }

    /// The start of a map of `len` pairs.
    pub fn map(&mut self, len: usize) {
        match self.version {
            Version::Resp2 => self.array(len * 2),
            Version::Resp3 => self.number(b'%', len),
        }
    }

    /// A map's key, to be followed by its value.
    pub fn field(&mut self, name: &str) -> &mut Replies {
        self.bulk(name);
        self
    }

    /// The six integers of a decision.
    #[inline]
    pub fn decision(&mut self, decision: &Decision) {
        self.bytes.extend_from_slice(if decision.allowed { b"*6\r\n:1\r\n" } else { b"*6\r\n:0\r\n" });
        self.integer(decision.limit);
        self.integer(decision.remaining);
        self.integer(decision.wait.as_ms().map_or(-1, |ms| ms as i64));
        self.integer(decision.reset_ms);
        self.integer(decision.which.map_or(0, |index| index + 1));
    }
}
