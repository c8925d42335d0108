//! Takes off what Kubernetes and Docker put round a program's lines:
//!
//! - `[pod/web-0/nginx] ` and `2026-03-01T10:00:00.1Z `, from `kubectl logs --prefix --timestamps`;
//! - `2026-03-01T10:00:00.1Z stdout F `, in a CRI log, where `P` marks a line that goes on;
//! - `{"log":"...\n","stream":"stdout",...}`, in Docker's json-file, where such a line lacks its `\n`.

use std::borrow::Cow;
use std::mem;

use serde::Deserialize;

use super::text::take_word;

pub(super) enum Unwrapped<'a> {
    Whole(Cow<'a, [u8]>),
    /// The line starts with a timestamp, which may or may not be a prefix.
    AfterTimestamp {
        with: &'a [u8],
        without: &'a [u8],
    },
    Partial,
    TooLong,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stream {
    Stdout,
    Stderr,
}

#[derive(Deserialize)]
struct DockerLine {
    log: String,
    stream: Stream,
}

pub(super) struct Unwrapper {
    max_bytes: usize,
    /// The parts so far of each stream's line.
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Unwrapper {
    pub(super) fn new(max_bytes: usize) -> Unwrapper {
        Unwrapper {
            max_bytes,
            stdout: Vec::new(),
            stderr: Vec::new(),
        }
    }

    /// `line` keeps its trailing spaces, since a part may end in one.
    pub(super) fn unwrap<'a>(&mut self, line: &'a [u8]) -> Unwrapped<'a> {
        let mut line = line.trim_ascii_start();
        if line.starts_with(b"{\"log\":")
            && let Ok(DockerLine { log, stream }) = serde_json::from_slice(line)
        {
            let is_last = log.ends_with('\n');
            return self.join(stream, log.into_bytes().into(), is_last);
        }
        if line.starts_with(b"[pod/") {
            take_word(&mut line);
            line = line.trim_ascii_start();
        }
        if !starts_with_timestamp(line) {
            return Unwrapped::Whole(line.into());
        }
        let mut rest = line;
        take_word(&mut rest);
        let without = rest.trim_ascii();
        let stream = match take_word(&mut rest) {
            b"stdout" => Stream::Stdout,
            b"stderr" => Stream::Stderr,
            _ => {
                let with = line.trim_ascii();
                return Unwrapped::AfterTimestamp { with, without };
            }
        };
        let is_last = !take_word(&mut rest).starts_with(b"P");
        let part = rest.strip_prefix(b" ").unwrap_or(rest);
        self.join(stream, part.into(), is_last)
    }

    pub(super) fn has_partial_line(&self) -> bool {
        !self.stdout.is_empty() || !self.stderr.is_empty()
    }

    fn join<'a>(&mut self, stream: Stream, part: Cow<'a, [u8]>, is_last: bool) -> Unwrapped<'a> {
        let line = match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        };
        if is_last && line.is_empty() {
            return Unwrapped::Whole(part);
        }
        if line.len() <= self.max_bytes {
            line.extend_from_slice(&part);
        }
        if !is_last {
            return Unwrapped::Partial;
        }
        let line = mem::take(line);
        if line.len() > self.max_bytes {
            return Unwrapped::TooLong;
        }
        Unwrapped::Whole(line.into())
    }
}

/// It must be a whole word, since a format may join its own time to its other fields, as with `|`.
fn starts_with_timestamp(mut line: &[u8]) -> bool {
    let is_in_timestamp = |byte: &u8| byte.is_ascii_digit() || b"-:.+TZ".contains(byte);
    matches!(
        line,
        [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', ..]
    ) && take_word(&mut line).iter().all(is_in_timestamp)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_that_is_joined_to_other_fields_is_no_prefix() {
        for (line, has_prefix) in [
            ("2026-03-01T10:00:00+00:00|192.0.2.1|GET|/", false),
            ("2026-03-01T10:00:00Z,192.0.2.1,GET,/", false),
            ("2026-03-01T10:00:00.1+02:00 192.0.2.1|GET|/", true),
            ("2026-03-01T10:00:00.1Z", true),
        ] {
            let unwrapped = Unwrapper::new(100).unwrap(line.as_bytes());
            let found = matches!(unwrapped, Unwrapped::AfterTimestamp { .. });
            assert_eq!(found, has_prefix, "{line}");
        }
    }
}
