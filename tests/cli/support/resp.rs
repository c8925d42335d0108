//! A connection that sends literal bytes, and shows each RESP reply as one line of text.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use super::wait::PATIENCE;

/// It is small because one test holds ten thousand connections.
const READ_BUFFER_BYTES: usize = 2048;

/// A command as a client library sends it. Arguments are split at spaces.
pub(crate) fn frame(command: &str) -> String {
    let args: Vec<_> = command
        .split(' ')
        .map(|arg| format!("${}\r\n{arg}\r\n", arg.len()))
        .collect();
    format!("*{}\r\n{}", args.len(), args.concat())
}

/// How many replies to `RL.HIT` say that the hit is allowed.
pub(crate) fn count_allowed(replies: &[String]) -> usize {
    replies
        .iter()
        .filter(|reply| reply.starts_with("1 "))
        .count()
}

pub(crate) struct Conn(pub(crate) BufReader<TcpStream>);

/// A reply as text.
enum Reply {
    Scalar(String),
    /// The elements of an array, a set or a map, joined by spaces.
    Aggregate(String),
}

impl Conn {
    pub(crate) fn open(address: SocketAddr) -> Conn {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Conn(BufReader::with_capacity(READ_BUFFER_BYTES, stream))
    }

    pub(crate) fn socket(&self) -> &TcpStream {
        self.0.get_ref()
    }

    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.socket().write_all(bytes.as_ref()).unwrap();
    }

    /// The next reply. Elements are joined by spaces, and a nested array is put in brackets.
    /// An error keeps its `-`.
    pub(crate) fn reply(&mut self) -> String {
        match self.read_reply() {
            Reply::Scalar(text) | Reply::Aggregate(text) => text,
        }
    }

    fn read_reply(&mut self) -> Reply {
        let mut line = String::new();
        let bytes_read = self.0.read_line(&mut line).unwrap();
        assert!(bytes_read > 0, "the connection closed");
        let (kind, rest) = line.strip_suffix("\r\n").unwrap().split_at(1);
        match (kind, rest.parse::<usize>()) {
            ("-", _) => Reply::Scalar(format!("-{rest}")),
            ("$" | "=", Ok(len)) => Reply::Scalar(self.read_bulk(len)),
            ("*" | "~", Ok(len)) => Reply::Aggregate(self.read_elements(len)),
            ("%", Ok(pairs)) => Reply::Aggregate(self.read_elements(pairs * 2)),
            ("$" | "_", _) => Reply::Scalar("nil".into()),
            _ => Reply::Scalar(rest.into()),
        }
    }

    fn read_bulk(&mut self, len: usize) -> String {
        let mut bytes = vec![0; len + "\r\n".len()];
        self.0.read_exact(&mut bytes).unwrap();
        String::from_utf8_lossy(bytes.strip_suffix(b"\r\n").unwrap()).into_owned()
    }

    fn read_elements(&mut self, count: usize) -> String {
        let mut elements = Vec::new();
        for _ in 0..count {
            elements.push(match self.read_reply() {
                Reply::Scalar(text) => text,
                Reply::Aggregate(text) => format!("[{text}]"),
            });
        }
        elements.join(" ")
    }

    pub(crate) fn call(&mut self, command: &str) -> String {
        self.send(frame(command));
        self.reply()
    }

    /// Calls a command whose reply is a number.
    #[track_caller]
    pub(crate) fn number(&mut self, command: &str) -> u64 {
        let reply = self.call(command);
        reply.parse().expect(&reply)
    }

    /// Writes all the commands, and only then reads their replies.
    pub(crate) fn pipeline(
        &mut self,
        commands: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Vec<String> {
        let frames: Vec<_> = commands
            .into_iter()
            .map(|command| frame(command.as_ref()))
            .collect();
        self.send(frames.concat());
        frames.iter().map(|_| self.reply()).collect()
    }

    /// Runs a transcript, in which each line is one of these:
    ///
    /// - `command -> reply` asserts the whole reply.
    /// - `command -> start...` asserts how the reply starts.
    /// - `@1500` sets the manual clock, in milliseconds.
    /// - `# text` is a comment.
    #[track_caller]
    pub(crate) fn check(&mut self, transcript: &str) {
        for line in transcript.lines().map(str::trim) {
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if let Some(ms) = line.strip_prefix('@') {
                assert_eq!(self.call(&format!("RL.CLOCK SET {ms}")), "OK");
                continue;
            }
            let (command, expected) = line.split_once(" ->").unwrap();
            let expected = expected.trim();
            let reply = self.call(command);
            if let Some(start) = expected.strip_suffix("...") {
                assert!(
                    reply.starts_with(start),
                    "{command} gave {reply:?}, not {expected:?}"
                );
            } else {
                assert_eq!(reply, expected, "{command}");
            }
        }
    }

    /// A number from `INFO`.
    pub(crate) fn info(&mut self, field: &str) -> u64 {
        let info = self.call("INFO");
        let prefix = format!("{field}:");
        let value = info.lines().find_map(|line| line.strip_prefix(&prefix));
        value.expect(field).parse().unwrap()
    }

    /// Everything that arrives until the server closes the connection.
    pub(crate) fn rest(&mut self) -> String {
        let mut rest = String::new();
        self.0.read_to_string(&mut rest).unwrap();
        rest
    }
}
