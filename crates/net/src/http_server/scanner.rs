//! Finds the targets of the requests in a connection's bytes.
//!
//! `http::Uri` refuses a few bytes that browsers, curl and nginx let through, and hyper answers such
//! a request itself. So they are percent-encoded before hyper sees them, and the target is kept as it
//! came. The scanner judges nothing: hyper parses every byte after it.

use bytes::Bytes;
use memchr::memchr;

/// hyper refuses a longer target.
const MAX_TARGET_BYTES: usize = 1 << 16;

/// In a request's extensions: its path and query as they came, if its URI has them percent-encoded.
#[derive(Clone, Debug)]
pub struct RawTarget(pub Bytes);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Method,
    Target,
    Headers(Line),
    /// The head has ended, and hyper has yet to say what body follows.
    AfterHead,
    Body {
        remaining: u64,
    },
    ChunkSize {
        size: u64,
    },
    ChunkExtension {
        size: u64,
    },
    Chunk {
        remaining: u64,
    },
    Trailers(Line),
    /// The bytes are no longer HTTP/1.1.
    Opaque,
}

/// What the current line has had so far.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    Empty,
    Text,
}

#[derive(Default)]
pub(super) struct Scanner {
    state: State,
    target: Vec<u8>,
    has_escapes: bool,
}

impl Scanner {
    /// How many of these bytes go to hyper as they are. It stops at the end of a head, and before a
    /// byte that needs [`Scanner::escape`].
    pub(super) fn pass(&mut self, input: &[u8]) -> usize {
        if self.state == State::AfterHead {
            self.state = State::Opaque;
        }
        let mut passed = 0;
        while passed < input.len() && self.state != State::AfterHead {
            if self.state == State::Target && needs_escape(input[passed]) {
                break;
            }
            passed += self.step(&input[passed..]);
        }
        passed
    }

    /// Percent-encodes the bytes at which [`Scanner::pass`] has stopped, and takes them off `input`.
    pub(super) fn escape(&mut self, input: &mut Bytes) -> Bytes {
        let length = input.iter().take_while(|byte| needs_escape(**byte)).count();
        let raw = input.split_to(length);
        self.keep(&raw);
        self.has_escapes = true;
        let escapes = raw.iter().copied();
        Bytes::from(String::from_iter(
            escapes.map(percent_encoding::percent_encode_byte),
        ))
    }

    /// Goes on after a head, to a body of this length or else a chunked one.
    pub(super) fn begin_body(&mut self, length: Option<u64>) -> Option<RawTarget> {
        if self.state != State::AfterHead {
            self.state = State::Opaque;
            return None;
        }
        self.state = match length {
            Some(0) => State::Method,
            Some(remaining) => State::Body { remaining },
            None => State::ChunkSize { size: 0 },
        };
        self.has_escapes
            .then(|| RawTarget(path_and_query(&self.target)))
    }

    pub(super) fn leave_http1(&mut self) {
        self.state = State::Opaque;
    }

    /// Whether all of the last request has come.
    pub(super) fn is_between_requests(&self) -> bool {
        self.state == State::Method
    }

    /// Takes at least one byte, or changes the state.
    fn step(&mut self, input: &[u8]) -> usize {
        let (taken, state) = match self.state {
            State::Method => match memchr(b' ', input) {
                Some(end) => {
                    self.target.clear();
                    self.has_escapes = false;
                    (end + 1, State::Target)
                }
                None => (input.len(), State::Method),
            },
            State::Target if input[0] <= b' ' => (0, State::Headers(Line::Text)),
            State::Target => {
                let is_plain = |byte: &&u8| **byte > b' ' && !needs_escape(**byte);
                let length = input.iter().take_while(is_plain).count();
                self.keep(&input[..length]);
                (length, State::Target)
            }
            State::Headers(line) => skip_field(input, line, State::Headers, State::AfterHead),
            State::Trailers(line) => skip_field(input, line, State::Trailers, State::Method),
            State::Body { remaining } => match skip(input, remaining) {
                (taken, 0) => (taken, State::Method),
                (taken, remaining) => (taken, State::Body { remaining }),
            },
            State::ChunkSize { size } => match char::from(input[0]).to_digit(16) {
                Some(digit) => {
                    let size = size.saturating_mul(16).saturating_add(digit.into());
                    (1, State::ChunkSize { size })
                }
                None => (0, State::ChunkExtension { size }),
            },
            State::ChunkExtension { size } => match memchr(b'\n', input) {
                Some(end) if size == 0 => (end + 1, State::Trailers(Line::Empty)),
                Some(end) => {
                    let remaining = size.saturating_add(b"\r\n".len() as u64);
                    (end + 1, State::Chunk { remaining })
                }
                None => (input.len(), self.state),
            },
            State::Chunk { remaining } => match skip(input, remaining) {
                (taken, 0) => (taken, State::ChunkSize { size: 0 }),
                (taken, remaining) => (taken, State::Chunk { remaining }),
            },
            State::AfterHead | State::Opaque => (input.len(), State::Opaque),
        };
        self.state = state;
        taken
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.target.len() < MAX_TARGET_BYTES {
            self.target.extend_from_slice(bytes);
        }
    }
}

/// `http::Uri` takes some of these in some places, such as bytes that are valid UTF-8.
fn needs_escape(byte: u8) -> bool {
    matches!(byte, b'"' | b'<' | b'>' | b'`' | 0x80..)
}

/// How many bytes are skipped, and how many then remain.
fn skip(input: &[u8], remaining: u64) -> (usize, u64) {
    let taken = remaining.min(input.len() as u64);
    (taken as usize, remaining - taken)
}

/// Skips to the end of a line. An empty line leads to `end`.
fn skip_field(input: &[u8], line: Line, within: fn(Line) -> State, end: State) -> (usize, State) {
    match (line, input[0]) {
        (Line::Empty, b'\r') => (1, within(Line::Empty)),
        (Line::Empty, b'\n') => (1, end),
        _ => match memchr(b'\n', input) {
            Some(line_end) => (line_end + 1, within(Line::Empty)),
            None => (input.len(), within(Line::Text)),
        },
    }
}

/// Leaves out a scheme, a host and a fragment, as `http::Uri` does.
fn path_and_query(target: &[u8]) -> Bytes {
    let mut target = &target[..memchr(b'#', target).unwrap_or(target.len())];
    if !target.starts_with(b"/")
        && let Some(scheme_end) = memchr::memmem::find(target, b"://")
    {
        let rest = &target[scheme_end + b"://".len()..];
        target = &rest[memchr::memchr2(b'/', b'?', rest).unwrap_or(rest.len())..];
    }
    if target.starts_with(b"/") {
        Bytes::copy_from_slice(target)
    } else {
        Bytes::from([b"/", target].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bodies that look like requests, between requests with raw bytes.
    const REQUESTS: &[u8] = b"\r\nPOST /a>b HTTP/1.1\r\nX: \"<>\"\r\n\r\nGET /> HTTP/1.1\
        PUT /plain HTTP/1.1\n\nF;x=\">\"\r\nGET /> HTTP/1.1\r\n0\r\nT: a >\r\n\r\n\
        GET http://host?\"\xff#> HTTP/1.1\r\n\r\n";
    const ESCAPED: &str = "\r\nPOST /a%3Eb HTTP/1.1\r\nX: \"<>\"\r\n\r\nGET /> HTTP/1.1\
        PUT /plain HTTP/1.1\n\nF;x=\">\"\r\nGET /> HTTP/1.1\r\n0\r\nT: a >\r\n\r\n\
        GET http://host?%22%FF#%3E HTTP/1.1\r\n\r\n";

    #[test]
    fn only_targets_are_escaped_however_the_bytes_arrive() {
        for piece_length in 1..=REQUESTS.len() {
            let mut scanner = Scanner::default();
            let mut body_lengths = [Some(15), None, Some(0)].into_iter();
            let mut output = Vec::new();
            let mut targets = Vec::new();
            for piece in REQUESTS.chunks(piece_length) {
                let mut input = Bytes::from_static(piece);
                while !input.is_empty() {
                    match scanner.pass(&input) {
                        0 => output.extend(scanner.escape(&mut input)),
                        passed => output.extend(input.split_to(passed)),
                    }
                    if scanner.state == State::AfterHead {
                        let target = scanner.begin_body(body_lengths.next().unwrap());
                        targets.push(target.map(|target| target.0.to_vec()));
                    }
                }
            }
            assert_eq!(String::from_utf8(output).unwrap(), ESCAPED);
            let raw = [Some(b"/a>b".to_vec()), None, Some(b"/?\"\xff".to_vec())];
            assert_eq!(targets, raw);
        }
    }
}
