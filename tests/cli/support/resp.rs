//! A connection that speaks literal bytes, and shows replies as one line of text.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use super::PATIENCE;

/// A command as a client library sends it. Arguments are split at spaces.
pub(crate) fn frame(command: &str) -> String {
    let args: Vec<_> = command
        .split(' ')
        .map(|arg| format!("${}\r\n{arg}\r\n", arg.len()))
        .collect();
    format!("*{}\r\n{}", args.len(), args.concat())
}

pub(crate) struct Conn(pub(crate) BufReader<TcpStream>);

impl Conn {
    pub(crate) fn open(address: SocketAddr) -> Conn {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_nodelay(true).unwrap();
        Conn(BufReader::with_capacity(2048, stream))
    }

    pub(crate) fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    /// The next reply. Elements are joined by spaces, nested ones in brackets; an error keeps its `-`.
    pub(crate) fn reply(&mut self) -> String {
        self.value(false)
    }

    fn value(&mut self, nested: bool) -> String {
        let mut line = String::new();
        assert!(
            self.0.read_line(&mut line).unwrap() > 0,
            "the connection closed"
        );
        let (kind, rest) = line.strip_suffix("\r\n").unwrap().split_at(1);
        match (kind, rest.parse::<usize>()) {
            ("-", _) => format!("-{rest}"),
            ("$" | "=", Ok(len)) => {
                let mut bytes = vec![0; len + 2];
                self.0.read_exact(&mut bytes).unwrap();
                String::from_utf8_lossy(bytes.strip_suffix(b"\r\n").unwrap()).into_owned()
            }
            ("*" | "~" | "%", Ok(len)) => {
                let items: Vec<_> = (0..if kind == "%" { len * 2 } else { len })
                    .map(|_| self.value(true))
                    .collect();
                if nested {
                    format!("[{}]", items.join(" "))
                } else {
                    items.join(" ")
                }
            }
            ("$" | "_", _) => "nil".into(),
            _ => rest.into(),
        }
    }

    pub(crate) fn call(&mut self, command: &str) -> String {
        self.send(frame(command));
        self.reply()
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

    /// Runs lines of `command -> reply`, and of `@ms` to set the clock. A reply may end in `...`.
    #[track_caller]
    pub(crate) fn check(&mut self, transcript: &str) {
        for line in transcript
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            if let Some(ms) = line.strip_prefix('@') {
                assert_eq!(self.call(&format!("RL.CLOCK SET {ms}")), "OK");
                continue;
            }
            let (command, expected) = line.split_once(" ->").unwrap();
            let (reply, expected) = (self.call(command), expected.trim());
            match expected.strip_suffix("...") {
                Some(start) => {
                    assert!(
                        reply.starts_with(start),
                        "{command} gave {reply:?}, not {expected:?}"
                    )
                }
                None => assert_eq!(reply, expected, "{command}"),
            }
        }
    }

    /// A number from `INFO`.
    pub(crate) fn info(&mut self, field: &str) -> u64 {
        let info = self.call("INFO");
        info.lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))
            .unwrap()
            .parse()
            .unwrap()
    }

    /// All that comes until the server closes the connection.
    pub(crate) fn rest(&mut self) -> String {
        let mut rest = String::new();
        self.0.read_to_string(&mut rest).unwrap();
        rest
    }
}
