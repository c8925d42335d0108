//! One line of a common or combined access log, as Apache and nginx write them:
//!
//! `[host:port] address - user [10/Oct/2026:13:55:36 -0700] "GET /a HTTP/1.1" 200 12 ["referer" "agent" ["forwarded for"]]`

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::LazyLock;

use http::header::{REFERER, USER_AGENT};
use http::{HeaderName, HeaderValue, StatusCode};
use memchr::{memchr, memchr2, memmem};
use time::OffsetDateTime;
use time::macros::format_description;
use tollgate_core::Time;

/// The headers in a line, in their order.
pub(super) const HEADERS: [HeaderName; 3] = [
    REFERER,
    USER_AGENT,
    HeaderName::from_static("x-forwarded-for"),
];

static STAMP_END: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(b"] \""));

pub(super) struct Entry<'a> {
    pub(super) host: Option<&'a [u8]>,
    pub(super) peer: IpAddr,
    pub(super) stamp: &'a [u8],
    pub(super) method: &'a [u8],
    target: &'a [u8],
    pub(super) status: StatusCode,
    /// What follows the status.
    rest: &'a [u8],
}

fn word<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let trimmed = text.trim_ascii_start();
    let word;
    (word, *text) = trimmed.split_at(memchr(b' ', trimmed).unwrap_or(trimmed.len()));
    word
}

/// The next field in quotes, with its escapes.
fn quoted<'a>(text: &mut &'a [u8]) -> Option<&'a [u8]> {
    let inside = &text[memchr(b'"', text)? + 1..];
    let mut end = 0;
    loop {
        end += memchr2(b'"', b'\\', inside.get(end..)?)?;
        if inside[end] == b'"' {
            *text = &inside[end + 1..];
            return Some(&inside[..end]);
        }
        end += 2;
    }
}

/// Undoes `\"`, `\\` and `\xHH`.
fn unescaped(mut field: &[u8]) -> Cow<'_, [u8]> {
    if !field.contains(&b'\\') {
        return field.into();
    }
    let hex = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    let mut plain = Vec::with_capacity(field.len());
    loop {
        let byte;
        (byte, field) = match field {
            [b'\\', b'x', _, _, rest @ ..] if let Some(byte) = hex(&field[2..4]) => (byte, rest),
            [b'\\', byte @ (b'"' | b'\\'), rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return plain.into(),
        };
        plain.push(byte);
    }
}

impl<'a> Entry<'a> {
    pub(super) fn parse(mut line: &'a [u8]) -> Option<Entry<'a>> {
        let address = |word| str::from_utf8(word).ok()?.parse().ok();
        let (first, second) = (word(&mut line), word(&mut line));
        let (host, peer) = match address(second) {
            Some(peer) => (Some(first), peer),
            None => (None, address(first)?),
        };
        // From the right, since the user's name may hold anything but a quote.
        let (before, mut rest) = line.split_at(STAMP_END.find(line)?);
        let stamp = &before[memchr::memrchr(b'[', before)? + 1..];
        let mut request = quoted(&mut rest)?;
        let (method, target) = (word(&mut request), word(&mut request));
        let status = StatusCode::from_bytes(word(&mut rest)).ok()?;
        // A proxy's request has a whole URL.
        let (host, target) = match target
            .strip_prefix(b"http://")
            .or_else(|| target.strip_prefix(b"https://"))
        {
            Some(url) => memchr(b'/', url)
                .map_or((Some(url), &b"/"[..]), |at| (Some(&url[..at]), &url[at..])),
            None => (host, target),
        };
        let is_request = method.iter().all(u8::is_ascii_alphabetic)
            && (target.starts_with(b"/") || target == b"*");
        is_request.then_some(Entry {
            host,
            peer,
            stamp,
            method,
            target,
            status,
            rest,
        })
    }

    pub(super) fn target(&self) -> Cow<'a, [u8]> {
        unescaped(self.target)
    }

    /// The fields for [`HEADERS`] that the line has, filled or not.
    pub(super) fn fields(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let mut rest = self.rest;
        std::iter::from_fn(move || quoted(&mut rest))
    }

    pub(super) fn headers(&self) -> impl Iterator<Item = (HeaderName, HeaderValue)> {
        let filled = HEADERS
            .into_iter()
            .zip(self.fields())
            .filter(|(_, field)| *field != b"-");
        filled.filter_map(|(name, field)| {
            Some((name, HeaderValue::from_bytes(&unescaped(field)).ok()?))
        })
    }
}

/// Reads times, and remembers the last, which most lines share.
#[derive(Default)]
pub(super) struct Stamps(Vec<u8>, Option<Time>);

impl Stamps {
    pub(super) fn read(&mut self, stamp: &[u8]) -> Option<Time> {
        if self.0 != stamp {
            let format = format_description!(
                "[day]/[month repr:short case_sensitive:false]/[year]:[hour]:[minute]:[second][optional [.[subsecond]]] [offset_hour][offset_minute]"
            );
            let time = str::from_utf8(stamp)
                .ok()
                .and_then(|text| OffsetDateTime::parse(text, format).ok());
            let micros =
                time.and_then(|time| u64::try_from(time.unix_timestamp_nanos() / 1000).ok());
            stamp.clone_into(&mut self.0);
            self.1 = micros.map(Time).filter(|time| *time < Time::END);
        }
        self.1
    }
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
            Stamps::default().read(entry.stamp),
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
