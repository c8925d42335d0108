//! Writes replies straight into an output buffer.

use tollgate_core::{Decision, FullDecision, Wait};

use crate::decision_reply::write_decision;
use crate::error_reply::ErrorReply;
use crate::framing::CRLF;

/// What a RESP3 verbatim string of plain text starts with.
const PLAIN_TEXT: &[u8] = b"txt:";

/// The version of RESP that a connection speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RespVersion {
    /// What every connection starts with.
    #[default]
    Resp2 = 2,
    /// After `HELLO 3`.
    Resp3 = 3,
}

/// Replies on their way to a client.
#[derive(Debug, Default)]
pub struct Replies {
    /// What has been written.
    pub bytes: Vec<u8>,
    /// How maps, sets, texts and nulls are written.
    pub version: RespVersion,
}

impl Replies {
    /// `+OK`.
    pub fn ok(&mut self) {
        self.simple("OK");
    }

    /// A simple string, which must have no line ends.
    pub fn simple(&mut self, text: &str) {
        self.line(b'+', text.as_bytes());
    }

    /// An error. Line ends in it become spaces.
    pub fn error(&mut self, error: &ErrorReply) {
        let text = error.to_string().replace(['\r', '\n'], " ");
        self.line(b'-', text.as_bytes());
    }

    /// An integer.
    pub fn integer(&mut self, number: impl itoa::Integer) {
        self.number_line(b':', number);
    }

    /// A bulk string.
    pub fn bulk(&mut self, bytes: impl AsRef<[u8]>) {
        let bytes = bytes.as_ref();
        self.number_line(b'$', bytes.len());
        self.bytes.extend_from_slice(bytes);
        self.bytes.extend_from_slice(CRLF);
    }

    /// Text that is shown to a person as it is.
    pub fn text(&mut self, text: &str) {
        match self.version {
            RespVersion::Resp2 => self.bulk(text),
            RespVersion::Resp3 => {
                self.number_line(b'=', PLAIN_TEXT.len() + text.len());
                self.bytes.extend_from_slice(PLAIN_TEXT);
                self.bytes.extend_from_slice(text.as_bytes());
                self.bytes.extend_from_slice(CRLF);
            }
        }
    }

    /// No value.
    pub fn null(&mut self) {
        match self.version {
            RespVersion::Resp2 => self.line(b'$', b"-1"),
            RespVersion::Resp3 => self.line(b'_', b""),
        }
    }

    /// The start of an array of `len` elements.
    pub fn array(&mut self, len: usize) {
        self.number_line(b'*', len);
    }

    /// The start of a set of `len` elements.
    pub fn set(&mut self, len: usize) {
        match self.version {
            RespVersion::Resp2 => self.array(len),
            RespVersion::Resp3 => self.number_line(b'~', len),
        }
    }

    /// The start of a map of `len` pairs.
    pub fn map(&mut self, len: usize) {
        match self.version {
            RespVersion::Resp2 => self.array(len * 2),
            RespVersion::Resp3 => self.number_line(b'%', len),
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
        write_decision(&mut self.bytes, decision);
    }

    /// The six integers of a decision, and four for each limit.
    pub fn full_decision(&mut self, full: &FullDecision) {
        let decision = &full.decision;
        self.array(6 + 4 * full.limits.len());
        self.integer(u8::from(decision.allowed));
        self.integer(decision.limit);
        self.integer(decision.remaining);
        self.wait(decision.wait);
        self.integer(decision.reset_ms);
        self.integer(decision.which.map_or(0, |index| index + 1));
        for status in &full.limits {
            self.integer(status.capacity);
            self.integer(status.remaining);
            self.wait(status.wait);
            self.integer(status.reset_ms);
        }
    }

    fn wait(&mut self, wait: Wait) {
        match wait.as_ms() {
            Some(ms) => self.integer(ms),
            None => self.integer(-1),
        }
    }

    fn line(&mut self, type_byte: u8, text: &[u8]) {
        self.bytes.push(type_byte);
        self.bytes.extend_from_slice(text);
        self.bytes.extend_from_slice(CRLF);
    }

    fn number_line(&mut self, type_byte: u8, number: impl itoa::Integer) {
        self.line(type_byte, itoa::Buffer::new().format(number).as_bytes());
    }
}
