//! One line of a common or combined access log, as Apache and nginx write them:
//!
//! `[host:port] address - user [10/Oct/2026:13:55:36 -0700] "GET /a HTTP/1.1" 200 12 ["referer" "agent" ["forwarded for"]]`

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::LazyLock;

use http::header::{REFERER, USER_AGENT};
use http::{HeaderName, HeaderValue, StatusCode};
use memchr::{memchr, memchr2, memmem, memrchr};
use time::OffsetDateTime;
use time::macros::format_description;
use tollgate_core::Time;

/// The headers in a line, in their order.
pub(crate) const HEADERS: [HeaderName; 3] = [
    REFERER,
    USER_AGENT,
    HeaderName::from_static("x-forwarded-for"),
];

static TIMESTAMP_END: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(b"] \""));

pub(crate) struct Entry<'a> {
    pub(crate) host: Option<&'a [u8]>,
    pub(crate) peer: IpAddr,
    pub(crate) timestamp: &'a [u8],
    pub(crate) method: &'a [u8],
    /// With the log's escapes.
    target: &'a [u8],
    pub(crate) status: StatusCode,
    /// What follows the status.
    rest: &'a [u8],
}

impl<'a> Entry<'a> {
    pub(crate) fn parse(mut line: &'a [u8]) -> Option<Entry<'a>> {
        let first = take_word(&mut line);
        let second = take_word(&mut line);
        let (mut host, peer) = match parse_address(second) {
            Some(peer) => (Some(first), peer),
            None => (None, parse_address(first)?),
        };
        // It is found from the right, since the user's name may hold anything but a quote.
        let (before, mut rest) = line.split_at(TIMESTAMP_END.find(line)?);
        let timestamp = &before[memrchr(b'[', before)? + 1..];

        let mut request_line = take_quoted(&mut rest)?;
        let method = take_word(&mut request_line);
        let mut target = take_word(&mut request_line);
        let status = StatusCode::from_bytes(take_word(&mut rest)).ok()?;
        if let Some((authority, path)) = split_url(target) {
            host = Some(authority);
            target = path;
        }
        let is_target = target.starts_with(b"/") || target == b"*";
        if !is_target || !method.iter().all(u8::is_ascii_alphabetic) {
            return None;
        }
        Some(Entry {
            host,
            peer,
            timestamp,
            method,
            target,
            status,
            rest,
        })
    }

    pub(crate) fn target(&self) -> Cow<'a, [u8]> {
        unescape(self.target)
    }

    /// The fields for [`HEADERS`] that the line has, filled or not.
    pub(crate) fn header_fields(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut rest = self.rest;
        std::iter::from_fn(move || take_quoted(&mut rest))
    }

    pub(crate) fn headers(&self) -> impl Iterator<Item = (HeaderName, HeaderValue)> {
        let fields = HEADERS.into_iter().zip(self.header_fields());
        fields.filter_map(|(name, field)| Some((name, header_value(field)?)))
    }
}

fn header_value(field: &[u8]) -> Option<HeaderValue> {
    if field == b"-" {
        return None;
    }
    HeaderValue::from_bytes(&unescape(field)).ok()
}

fn parse_address(word: &[u8]) -> Option<IpAddr> {
    str::from_utf8(word).ok()?.parse().ok()
}

/// The authority and the path of a whole URL, which is the target of a request to a proxy.
fn split_url(target: &[u8]) -> Option<(&[u8], &[u8])> {
    let rest = target
        .strip_prefix(b"http://")
        .or_else(|| target.strip_prefix(b"https://"))?;
    match memchr(b'/', rest) {
        Some(path_start) => Some(rest.split_at(path_start)),
        None => Some((rest, b"/")),
    }
}

fn take_word<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let trimmed = text.trim_ascii_start();
    let end = memchr(b' ', trimmed).unwrap_or(trimmed.len());
    *text = &trimmed[end..];
    &trimmed[..end]
}

/// The next field in quotes, with its escapes.
fn take_quoted<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let inside = &text[memchr(b'"', text)? + 1..];
    let mut end = 0;
    loop {
        end += memchr2(b'"', b'\\', inside.get(end..)?)?;
        if inside[end] == b'"' {
            *text = &inside[end + 1..];
            return Some(&inside[..end]);
        }
        // A backslash, and the byte that it escapes.
        end += 2;
    }
}

/// Undoes `\"`, `\\` and `\xHH`.
fn unescape(mut field: &[u8]) -> Cow<'_, [u8]> {
    if !field.contains(&b'\\') {
        return field.into();
    }
    let mut plain = Vec::with_capacity(field.len());
    loop {
        let (byte, len) = match field {
            [b'\\', b'x', _, _, ..] if let Some(byte) = parse_hex(&field[2..4]) => (byte, 4),
            [b'\\', byte @ (b'"' | b'\\'), ..] => (*byte, 2),
            [byte, ..] => (*byte, 1),
            [] => return plain.into(),
        };
        plain.push(byte);
        field = &field[len..];
    }
}

fn parse_hex(digits: &[u8]) -> Option<u8> {
    u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

/// Reads timestamps, and remembers the last, which most lines share.
#[derive(Default)]
pub(crate) struct TimeParser {
    last_timestamp: Vec<u8>,
    last_time: Option<Time>,
}

impl TimeParser {
    pub(crate) fn parse(&mut self, timestamp: &[u8]) -> Option<Time> {
        if self.last_timestamp != timestamp {
            timestamp.clone_into(&mut self.last_timestamp);
            self.last_time = parse_timestamp(timestamp);
        }
        self.last_time
    }
}

fn parse_timestamp(timestamp: &[u8]) -> Option<Time> {
    let format = format_description!(
        "[day]/[month repr:short case_sensitive:false]/[year]:\
         [hour]:[minute]:[second][optional [.[subsecond]]] [offset_hour][offset_minute]"
    );
    let time = OffsetDateTime::parse(str::from_utf8(timestamp).ok()?, format).ok()?;
    let time = Time(u64::try_from(time.unix_timestamp_nanos() / 1000).ok()?);
    if time >= Time::END {
        return None;
    }
    Some(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apaches_and_nginxs_escapes_are_undone() {
        let line = br#"shop.test:443 ::1 - a [b] [10/Oct/2000:13:55:36 -0700] "GET /a\x22b\\ HTTP/1.1" 404 - "-" "say \"hi\"" "192.0.2.1""#;
        let entry = Entry::parse(line).unwrap();
        assert_eq!(
            (entry.host, entry.peer.is_loopback(), entry.status.as_u16()),
            (Some(&b"shop.test:443"[..]), true, 404)
        );
        assert_eq!(*entry.target(), *br#"/a"b\"#);
        assert_eq!(
            TimeParser::default().parse(entry.timestamp),
            Some(Time::from_ms(971_211_336_000))
        );
        let headers: Vec<_> = entry
            .headers()
            .map(|(name, value)| format!("{name}: {}", value.to_str().unwrap()))
            .collect();
        assert_eq!(
            headers,
            ["user-agent: say \"hi\"", "x-forwarded-for: 192.0.2.1"]
        );
        let status_end = memmem::find(line, b"404").unwrap() + 3;
        for len in 0..line.len() {
            assert_eq!(
                Entry::parse(&line[..len])
                    .map(|entry| entry.headers().count())
                    .is_some(),
                len >= status_end
            );
        }
    }
}
