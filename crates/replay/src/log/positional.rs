//! The default formats of AWS ALB, Envoy and HAProxy, whose fields are known by their places.

use memchr::{memchr, memmem, memrchr};

use super::address::Client;
use super::entry::{Entry, Format};
use super::record::Record;
use super::schemas::{ENVOY, LOAD_BALANCER};
use super::text::{parse_number, take_word, unescape};
use super::timestamp::TimeParser;

const ALB_TYPES: [&[u8]; 6] = [b"http", b"https", b"h2", b"grpcs", b"ws", b"wss"];

/// `type end balancer client:port target:port 3×seconds status target_status received sent
/// "request" "agent" cipher protocol group "trace" "domain" "certificate" priority start ...`
pub(super) fn parse_alb(mut line: &[u8], times: &mut TimeParser) -> Option<Entry> {
    if !ALB_TYPES.contains(&take_word(&mut line)) {
        return None;
    }
    let fields = split_fields(line);
    let mut record = Record::default();
    record.push("end", *fields.first()?);
    record.push("client", without_port(fields.get(2)?)?);
    record.push("status", *fields.get(7)?);
    record.push("request", unescape(fields.get(11)?));
    record.push("user_agent", unescape(fields.get(12)?));
    if let Some(start) = fields.get(20) {
        record.push("start", *start);
    }
    LOAD_BALANCER.read(&record, Format::Alb, times)
}

/// `[start] "request" status flags received sent duration upstream_time "forwarded for" "agent"
/// "request id" "authority" "upstream"`
///
/// Istio adds fields that are not numbers after the flags, and the peer's address near the end.
pub(super) fn parse_envoy(line: &[u8], times: &mut TimeParser) -> Option<Entry> {
    let line = line.strip_prefix(b"[")?;
    let (start, rest) = line.split_at(memchr(b']', line)?);
    let fields = split_fields(&rest[1..]);
    let [request, status, after_status @ ..] = &fields[..] else {
        return None;
    };
    let is_number = |field: &&[u8]| parse_number(field).is_some();
    let from_received = &after_status[after_status.iter().position(is_number)?..];
    let mut record = Record::default();
    record.push("start_time", start);
    record.push("request", *request);
    record.push("response_code", *status);
    record.push("duration", *from_received.get(2)?);
    record.push("x-forwarded-for", *from_received.get(4)?);
    record.push("user-agent", *from_received.get(5)?);
    record.push("authority", *from_received.get(7)?);
    if let Some(peer) = from_received.get(12)
        && let Some(Client::Address(_)) = Client::parse(peer)
    {
        record.push("downstream_remote_address", *peer);
    }
    ENVOY.read(&record, Format::Envoy, times)
}

/// `client:port [start] frontend backend/server timers/duration status ... {captures} "request"`,
/// after any prefix of syslog's.
pub(super) fn parse_haproxy(line: &[u8], times: &mut TimeParser) -> Option<Entry> {
    let (before, mut rest) = line.split_at(memmem::find(line, b" [")?);
    let client = before.rsplit(|byte| *byte == b' ').next()?;
    let start = take_word(&mut rest)
        .strip_prefix(b"[")?
        .strip_suffix(b"]")?;
    let _frontend = take_word(&mut rest);
    let _server = take_word(&mut rest);
    let timers = take_word(&mut rest);
    let status = take_word(&mut rest);
    // Quotes in captures are escaped. A long request is cut, and has no closing quote.
    let request = rest.split(|byte| *byte == b'"').nth(1)?;

    let mut record = Record::default();
    record.push("client", without_port(client)?);
    record.push("start", start);
    record.push("duration", &timers[memrchr(b'/', timers)? + 1..]);
    record.push("status", status);
    record.push("request", request);
    LOAD_BALANCER.read(&record, Format::Haproxy, times)
}

/// An IPv6 address has no brackets here, so only its place tells the port from it.
fn without_port(field: &[u8]) -> Option<&[u8]> {
    Some(&field[..memrchr(b':', field)?])
}

/// Words, and fields in quotes. Envoy does not escape a quote, so only one before a space ends a field.
fn split_fields(line: &[u8]) -> Vec<&[u8]> {
    let mut fields = Vec::new();
    let mut rest = line.trim_ascii();
    while !rest.is_empty() {
        match rest.strip_prefix(b"\"") {
            Some(inside) => {
                let end = closing_quote(inside);
                fields.push(&inside[..end]);
                rest = inside.get(end + 1..).unwrap_or_default();
            }
            None => fields.push(take_word(&mut rest)),
        }
        rest = rest.trim_ascii_start();
    }
    fields
}

fn closing_quote(text: &[u8]) -> usize {
    for (index, byte) in text.iter().enumerate() {
        let is_escaped = index > 0 && text[index - 1] == b'\\';
        let ends_word = matches!(text.get(index + 1), None | Some(b' '));
        if *byte == b'"' && ends_word && !is_escaped {
            return index;
        }
    }
    text.len()
}
