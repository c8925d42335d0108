//! One connection to a node: it writes commands, and measures their replies as they come.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tollgate_net::Stream;
use tollgate_protocol::ErrorCode;

use crate::measurements::Measurements;

const INPUT_BYTES: usize = 16 << 10;

/// A decision is an array of six integers, each on a line. The first is 1 if the hit is allowed.
const DECISION_HEADER: &[u8] = b"*6\r";
const DECISION_FIELDS: u8 = 6;
const ALLOWED: &[u8] = b":1\r";
const PONG: &[u8] = b"+PONG\r";

pub(crate) struct Connection {
    stream: Box<dyn Stream>,
    output: Vec<u8>,
    input: Box<[u8]>,
    /// How much of `input` is filled. Between reads, it holds only an incomplete line.
    input_len: usize,
    parser: ReplyParser,
    /// When each command that has no reply yet was due, oldest first.
    due_times: VecDeque<Instant>,
    saw_redirect: bool,
}

impl Connection {
    pub(crate) fn new(stream: Box<dyn Stream>) -> Connection {
        Connection {
            stream,
            output: Vec::new(),
            input: vec![0; INPUT_BYTES].into(),
            input_len: 0,
            parser: ReplyParser::default(),
            due_times: VecDeque::new(),
            saw_redirect: false,
        }
    }

    /// How many commands have no reply yet.
    pub(crate) fn in_flight(&self) -> usize {
        self.due_times.len()
    }

    /// Whether the node has replied `MOVED`, which means that the slot map is out of date.
    pub(crate) fn saw_redirect(&self) -> bool {
        self.saw_redirect
    }

    pub(crate) fn queue(&mut self, command: &[u8], due: Instant) {
        self.output.extend_from_slice(command);
        self.due_times.push_back(due);
    }

    /// Writes and reads as much as it can without waiting. It returns how many replies came.
    pub(crate) fn exchange(
        &mut self,
        cx: &mut Context,
        measurements: &mut Measurements,
    ) -> io::Result<usize> {
        self.write(cx)?;
        let in_flight_before = self.in_flight();
        while self.in_flight() > 0 {
            let mut buffer = ReadBuf::new(&mut self.input[self.input_len..]);
            let progress = Pin::new(&mut self.stream).poll_read(cx, &mut buffer)?;
            if progress.is_pending() {
                break;
            }
            if buffer.filled().is_empty() {
                return Err(io::Error::other("a node closed the connection"));
            }
            self.input_len += buffer.filled().len();
            self.record_replies(measurements)?;
        }
        Ok(in_flight_before - self.in_flight())
    }

    fn write(&mut self, cx: &mut Context) -> io::Result<()> {
        while !self.output.is_empty() {
            match Pin::new(&mut self.stream).poll_write(cx, &self.output) {
                Poll::Ready(written) => self.output.drain(..written?),
                Poll::Pending => break,
            };
        }
        match Pin::new(&mut self.stream).poll_flush(cx) {
            Poll::Ready(result) => result,
            // The next exchange flushes again.
            Poll::Pending => Ok(()),
        }
    }

    /// Consumes the complete lines of `input`.
    fn record_replies(&mut self, measurements: &mut Measurements) -> io::Result<()> {
        let now = Instant::now();
        let mut unread = &self.input[..self.input_len];
        // Lines are only a few bytes long, so a plain search is faster than `memchr`.
        while let Some(line_len) = unread.iter().position(|byte| *byte == b'\n') {
            let line = &unread[..line_len];
            unread = &unread[line_len + 1..];
            let Some(reply) = self.parser.push_line(line) else {
                continue;
            };
            let Some(due) = self.due_times.pop_front() else {
                return Err(io::Error::other("a reply came that was not asked for"));
            };
            match reply {
                Reply::Decision { is_allowed } => measurements.record_reply(is_allowed, now - due),
                Reply::Pong => measurements.record_reply(false, now - due),
                Reply::Unexpected => {
                    self.saw_redirect |= is_redirect(line);
                    measurements.record_errors(1, line.trim_ascii().escape_ascii());
                }
            }
        }
        let consumed = self.input_len - unread.len();
        self.input.copy_within(consumed..self.input_len, 0);
        self.input_len -= consumed;
        Ok(())
    }
}

fn is_redirect(line: &[u8]) -> bool {
    let Some(error) = line.strip_prefix(b"-") else {
        return false;
    };
    ErrorCode::of(&String::from_utf8_lossy(error)) == ErrorCode::Moved
}

enum Reply {
    Decision {
        is_allowed: bool,
    },
    Pong,
    /// Any other line, which is usually an error.
    Unexpected,
}

/// Recognises only the replies to hits and pings, which is cheaper than parsing RESP.
#[derive(Default)]
struct ReplyParser {
    /// How many fields of the current decision have not come yet. It is 0 between replies.
    fields_left: u8,
    is_allowed: bool,
}

impl ReplyParser {
    /// Takes a line without its `\n`, and returns the reply that the line completes.
    fn push_line(&mut self, line: &[u8]) -> Option<Reply> {
        if self.fields_left == 0 {
            return match line {
                DECISION_HEADER => {
                    self.fields_left = DECISION_FIELDS;
                    None
                }
                PONG => Some(Reply::Pong),
                _ => Some(Reply::Unexpected),
            };
        }
        if self.fields_left == DECISION_FIELDS {
            self.is_allowed = line == ALLOWED;
        }
        self.fields_left -= 1;
        if self.fields_left > 0 {
            return None;
        }
        Some(Reply::Decision {
            is_allowed: self.is_allowed,
        })
    }
}
