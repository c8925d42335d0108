//! The client's side of the wire: commands out, and decisions back.

use redis_protocol::resp2::types::OwnedFrame;
use tollgate_core::{Algorithm, Decision, Operation, Request, Wait};

use crate::Replies;

/// A command of any kind, ready to send.
pub fn encode_command(words: &[&[u8]]) -> Vec<u8> {
    // A command is framed as a reply of bulk strings is.
    let mut out = Replies::default();
    out.array(words.len());
    words.iter().for_each(|word| out.bulk(word));
    out.bytes
}

/// The words after the key that [`parse_request`](crate::parse_request) reads as `request`.
pub fn request_words(operation: Operation, request: &Request, mut word: impl FnMut(&[u8])) {
    let mut digits = itoa::Buffer::new();
    let mut number = |word: &mut dyn FnMut(&[u8]), keyword: &str, value: u64, unit: &str| {
        if !keyword.is_empty() {
            word(keyword.as_bytes());
        }
        let mut text = [0; 24];
        let digits = digits.format(value).bytes().chain(unit.bytes());
        let len = text
            .iter_mut()
            .zip(digits)
            .map(|(place, byte)| *place = byte)
            .count();
        word(&text[..len]);
    };
    for (index, limit) in request.limits().iter().enumerate() {
        if index > 0 {
            word(b"AND");
        }
        word(limit.algorithm().name().as_bytes());
        number(&mut word, "", limit.count(), "");
        match limit.window().as_millis() {
            Some(ms) => number(&mut word, "", ms, "ms"),
            None => word(b"month"),
        }
        if matches!(limit.algorithm(), Algorithm::Token | Algorithm::Leaky)
            && limit.capacity() != limit.count()
        {
            number(&mut word, "BURST", limit.capacity(), "");
        }
        if !limit.name().is_empty() {
            word(b"AS");
            word(limit.name());
        }
        if request.cost_on(limit) != 1 {
            number(&mut word, "UNITS", request.cost_on(limit), "");
        }
    }
    if let (Some(ms), Operation::Hit | Operation::Peek) = (request.max_wait_ms(), operation) {
        number(&mut word, "MAXWAIT", ms, "ms");
    }
    if let (Some([strikes, within_ms, duration_ms]), Operation::Hit) =
        (request.ban().map(|ban| ban.arguments()), operation)
    {
        number(&mut word, "BAN", strikes, "");
        number(&mut word, "", within_ms, "ms");
        number(&mut word, "", duration_ms, "ms");
    }
}

/// The name of the command for an operation.
pub fn command_name(operation: Operation) -> &'static str {
    match operation {
        Operation::Hit => "RL.HIT",
        Operation::Peek => "RL.PEEK",
        Operation::Charge => "RL.CHARGE",
        Operation::Refund => "RL.REFUND",
    }
}

/// `RL.HIT` or one of its kin, ready to send.
pub fn encode_request(operation: Operation, key: &[u8], request: &Request) -> Vec<u8> {
    let mut words = 2;
    request_words(operation, request, |_| words += 1);
    let mut out = Replies {
        bytes: Vec::with_capacity(key.len() + words * 20),
        ..Replies::default()
    };
    out.array(words);
    out.bulk(command_name(operation));
    out.bulk(key);
    request_words(operation, request, |word| out.bulk(word));
    out.bytes
}

/// The decision in a reply to `request`, if that is what it holds.
pub fn decode_decision(reply: &OwnedFrame, request: &Request) -> Option<Decision> {
    use OwnedFrame::{Array, Integer};
    let Array(fields) = reply else { return None };
    let [
        Integer(allowed),
        Integer(limit),
        Integer(remaining),
        Integer(wait),
        Integer(reset),
        Integer(which),
        ..,
    ] = fields[..]
    else {
        return None;
    };
    let which = u8::try_from(which)
        .ok()
        .filter(|which| usize::from(*which) <= request.limits().len())?;
    Some(Decision {
        allowed: allowed == 1,
        limit: limit.try_into().ok()?,
        remaining: remaining.try_into().ok()?,
        wait: wait.try_into().map_or(Wait::NEVER, Wait::from_ms),
        reset_ms: reset.try_into().ok()?,
        which: which.checked_sub(1),
    })
}

/// The value of a field in the text of `INFO`.
pub fn info_field<'a>(info: &'a str, name: &str) -> Option<&'a str> {
    let value = |name| {
        info.lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    };
    if name == "keys" {
        value("db0")?.strip_prefix("keys=")?.split(',').next()
    } else {
        value(name)
    }
}
