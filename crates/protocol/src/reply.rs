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
        write!(
            f,
            "'{}{}'",
            shown.escape_ascii(),
            if shown.len() < self.0.len() {
                "..."
            } else {
                ""
            }
        )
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
        self.line(
            b'-',
            message.to_string().replace(['\r', '\n'], " ").as_bytes(),
        );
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
                self.bytes
                    .extend_from_slice(format!("txt:{text}\r\n").as_bytes());
            }
        }
    }

    /// No value.
    pub fn null(&mut self) {
        self.bytes
            .extend_from_slice(if self.version == Version::Resp2 {
                b"$-1\r\n"
            } else {
                b"_\r\n"
            });
    }

    /// The start of an array of `len` elements.
    pub fn array(&mut self, len: usize) {
        self.number(b'*', len);
    }

    /// The start of a set of `len` elements.
    pub fn set(&mut self, len: usize) {
        self.number(
            if self.version == Version::Resp2 {
                b'*'
            } else {
                b'~'
            },
            len,
        );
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
        // Stores of a fixed size into room made once: six calls of `integer` cost as much as deciding.
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&DECISION);
        let room: &mut [u8; DECISION.len()] =
            (&mut self.bytes[start..]).try_into().expect("just added");
        room[5] += u8::from(decision.allowed);
        let mut at = put_integer(room, 9, decision.limit);
        at = put_integer(room, at, decision.remaining);
        at = match decision.wait.as_ms() {
            Some(ms) => put_integer(room, at, ms),
            None => {
                room[at..at + 5].copy_from_slice(b"-1\r\n:");
                at + 5
            }
        };
        at = put_integer(room, at, decision.reset_ms);
        at = put_integer(
            room,
            at,
            decision.which.map_or(0, |index| u64::from(index) + 1),
        );
        self.bytes.truncate(start + at - 1);
    }
}

/// How a decision starts, and room for the rest.
const DECISION: [u8; 128] = {
    let mut bytes = [0; 128];
    bytes.split_at_mut(9).0.copy_from_slice(b"*6\r\n:0\r\n:");
    bytes
};

/// Writes a number, a line end and the next number's colon, and gives where they end.
#[inline(always)]
fn put_integer(room: &mut [u8; DECISION.len()], at: usize, number: u64) -> usize {
    let len = if number < 10 {
        room[at] = b'0' + number as u8;
        1
    } else if number < 100_000_000 {
        let digits = eight_digits(number);
        let zeros = (digits.trailing_zeros() / 8).min(7);
        room[at..at + 8]
            .copy_from_slice(&((digits | 0x3030_3030_3030_3030) >> (zeros * 8)).to_le_bytes());
        8 - zeros as usize
    } else {
        let mut buffer = itoa::Buffer::new();
        let text = buffer.format(number).as_bytes();
        room[at..at + text.len()].copy_from_slice(text);
        text.len()
    };
    room[at + len..at + len + 3].copy_from_slice(b"\r\n:");
    at + len + 3
}

/// The digits of a number below 10^8, one a byte, the first in the lowest. Each step divides every
/// lane at once, by multiplying with a reciprocal.
#[inline(always)]
fn eight_digits(number: u64) -> u64 {
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let high = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
    let pairs = high | (fours - high * 100) << 16;
    let high = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    high | (pairs - high * 10) << 8
}
