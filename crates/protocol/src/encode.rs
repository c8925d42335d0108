//! Writes commands, for clients. A command is framed as a reply of bulk strings is.

use tollgate_core::{Limit, Operation, Request, takes_burst};

use crate::reply::Replies;

/// Enough for most words with their framing, so that a command is allocated once.
const BYTES_PER_WORD: usize = 20;
/// The digits of `u64::MAX`, and `ms`.
const MAX_DURATION_BYTES: usize = 22;

/// A command of any kind, ready to send.
pub fn encode_command(words: &[&[u8]]) -> Vec<u8> {
    let mut out = Replies::default();
    out.array(words.len());
    for word in words {
        out.bulk(word);
    }
    out.bytes
}

/// `RL.HIT`, `RL.PEEK`, `RL.CHARGE` or `RL.REFUND`, ready to send.
pub fn encode_request(operation: Operation, key: &[u8], request: &Request) -> Vec<u8> {
    let name = command_name(operation).as_bytes();
    encode_with_limits(&[name, key], operation, request)
}

/// `RL.SETTLE` with the true cost of each of `request`'s limits, ready to send.
pub fn encode_settlement(key: &[u8], id: &[u8], request: &Request) -> Vec<u8> {
    encode_with_limits(&[b"RL.SETTLE", key, id], Operation::Charge, request)
}

fn encode_with_limits(first_words: &[&[u8]], operation: Operation, request: &Request) -> Vec<u8> {
    let mut word_count = first_words.len();
    request_words(operation, request, |_| word_count += 1);
    let first_bytes: usize = first_words.iter().map(|word| word.len()).sum();
    let mut out = Replies {
        bytes: Vec::with_capacity(first_bytes + word_count * BYTES_PER_WORD),
        ..Replies::default()
    };
    out.array(word_count);
    for word in first_words {
        out.bulk(word);
    }
    request_words(operation, request, |word| out.bulk(word));
    out.bytes
}

/// The name of the command for an operation.
fn command_name(operation: Operation) -> &'static str {
    match operation {
        Operation::Hit => "RL.HIT",
        Operation::Peek => "RL.PEEK",
        Operation::Charge => "RL.CHARGE",
        Operation::Refund => "RL.REFUND",
    }
}

/// Calls `emit` with each word after the key. [`parse_request`](crate::parse_request) reads them back.
fn request_words(operation: Operation, request: &Request, emit: impl FnMut(&[u8])) {
    let mut writer = WordWriter { emit };
    for (index, limit) in request.limits().iter().enumerate() {
        if index > 0 {
            writer.word(b"AND");
            if let Some(key) = request.other_key_of(index)
                && request.other_key_of(index - 1) != Some(key)
            {
                writer.word(b"KEY");
                writer.word(key);
            }
        }
        writer.limit(limit, request.cost_on(limit));
    }
    if matches!(operation, Operation::Hit | Operation::Peek) {
        writer.hit_and_peek_options(request);
    }
    if operation == Operation::Hit {
        writer.hit_options(request);
    }
}

/// Formats values as words.
struct WordWriter<F> {
    emit: F,
}

impl<F: FnMut(&[u8])> WordWriter<F> {
    fn limit(&mut self, limit: &Limit, units: u64) {
        self.word(limit.algorithm().name().as_bytes());
        self.number(limit.count());
        match limit.window().as_millis() {
            Some(window_ms) => self.duration(window_ms),
            None => self.word(limit.window().to_string().as_bytes()),
        }
        if takes_burst(limit.algorithm()) && limit.capacity() != limit.count() {
            self.word(b"BURST");
            self.number(limit.capacity());
        }
        if !limit.name().is_empty() {
            self.word(b"AS");
            self.word(limit.name());
        }
        if units != 1 {
            self.word(b"UNITS");
            self.number(units);
        }
        if let Some(start) = limit.start() {
            self.word(b"START");
            self.word(start.to_string().as_bytes());
        }
    }

    fn hit_and_peek_options(&mut self, request: &Request) {
        if let Some(max_wait_ms) = request.max_wait_ms() {
            self.word(b"MAXWAIT");
            self.duration(max_wait_ms);
        }
        if request.wants_all() {
            self.word(b"ALL");
        }
    }

    fn hit_options(&mut self, request: &Request) {
        if let Some(ban) = request.ban() {
            self.word(b"BAN");
            self.number(ban.strikes());
            self.duration(ban.within_ms());
            self.duration(ban.duration_ms());
        }
        if let Some(id) = request.id() {
            self.word(b"ID");
            self.word(id);
            if let Some(keep_ms) = request.keep_ms() {
                self.word(b"KEEP");
                self.duration(keep_ms);
            }
        }
    }

    fn word(&mut self, word: &[u8]) {
        (self.emit)(word);
    }

    fn number(&mut self, number: u64) {
        self.word(itoa::Buffer::new().format(number).as_bytes());
    }

    fn duration(&mut self, ms: u64) {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(ms).as_bytes();
        let mut buffer = [0; MAX_DURATION_BYTES];
        let word = &mut buffer[..digits.len() + "ms".len()];
        word[..digits.len()].copy_from_slice(digits);
        word[digits.len()..].copy_from_slice(b"ms");
        self.word(word);
    }
}
