//! One connection: commands out, and their replies counted as they come.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tollgate_net::Stream;

use crate::report::Tally;

const INPUT_BYTES: usize = 16 << 10;

pub(crate) struct Wire {
    stream: Box<dyn Stream>,
    output: Vec<u8>,
    input: Box<[u8]>,
    input_len: usize,
    /// When each command that has no reply yet was due.
    pub(crate) due: VecDeque<Instant>,
    /// The lines that the decision being read has left.
    lines_left: u8,
    is_allowed: bool,
    /// Whether a node has said that a key is another's.
    pub(crate) is_outdated: bool,
}

impl Wire {
    pub(crate) fn new(stream: Box<dyn Stream>) -> Wire {
        let (input, due) = (vec![0; INPUT_BYTES].into(), VecDeque::new());
        Wire {
            stream,
            output: Vec::new(),
            input,
            input_len: 0,
            due,
            lines_left: 0,
            is_allowed: false,
            is_outdated: false,
        }
    }

    pub(crate) fn push(&mut self, command: &[u8], due: Instant) {
        self.output.extend_from_slice(command);
        self.due.push_back(due);
    }

    /// Writes and reads what can be without waiting, and gives how many replies came.
    pub(crate) fn exchange(&mut self, cx: &mut Context, tally: &mut Tally) -> io::Result<usize> {
        while !self.output.is_empty()
            && let Poll::Ready(sent) = Pin::new(&mut self.stream).poll_write(cx, &self.output)?
        {
            self.output.drain(..sent);
        }
        let _ = Pin::new(&mut self.stream).poll_flush(cx)?;
        let waiting = self.due.len();
        while !self.due.is_empty() {
            let mut room = ReadBuf::new(&mut self.input[self.input_len..]);
            match (
                Pin::new(&mut self.stream).poll_read(cx, &mut room)?,
                room.filled().len(),
            ) {
                (Poll::Pending, _) => break,
                (_, 0) => return Err(io::Error::other("a node closed the connection")),
                (_, len) => self.count_replies(self.input_len + len, tally)?,
            }
        }
        Ok(waiting - self.due.len())
    }

    fn count_replies(&mut self, len: usize, tally: &mut Tally) -> io::Result<()> {
        let (now, mut start) = (Instant::now(), 0);
        for end in memchr::memchr_iter(b'\n', &self.input[..len]) {
            let line = &self.input[std::mem::replace(&mut start, end + 1)..end];
            self.lines_left = match (self.lines_left, line) {
                (0, b"*6\r") => 6,
                (6, _) => {
                    self.is_allowed = line == b":1\r";
                    5
                }
                (left @ 2.., _) => left - 1,
                (left, line) => {
                    let due = self
                        .due
                        .pop_front()
                        .ok_or_else(|| io::Error::other("a reply came that was not asked for"))?;
                    if left == 1 || line == b"+PONG\r" {
                        tally.note(self.is_allowed, now - due);
                    } else {
                        self.is_outdated |= line.starts_with(b"-MOVED");
                        tally.fail(1, line.trim_ascii().escape_ascii());
                    }
                    0
                }
            };
        }
        self.input.copy_within(start..len, 0);
        self.input_len = len - start;
        Ok(())
    }
}
