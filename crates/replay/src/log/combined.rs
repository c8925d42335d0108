//! The common and combined formats, as Apache, nginx and Traefik write them:
//!
//! `[host:port] client - user [10/Oct/2026:13:55:36 -0700] "GET /a HTTP/1.1" 200 12 ["referer" "agent" ["forwarded for"]]`

use std::sync::LazyLock;

use http::header::{REFERER, USER_AGENT};
use http::{HeaderName, StatusCode};
use memchr::{memmem, memrchr};

use super::address::Client;
use super::entry::{Entry, Format, Headers, RequestLine, header_value};
use super::text::{take_quoted, take_word, unescape};
use super::timestamp::TimeParser;

static TIMESTAMP_END: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(b"] \""));

pub(super) fn parse(line: &[u8], times: &mut TimeParser) -> Option<Entry> {
    // It is found from the right, since the user's name may hold anything but a quote.
    let (before, mut rest) = line.split_at(TIMESTAMP_END.find(line)?);
    let timestamp_start = memrchr(b'[', before)?;
    let (host, client) = parse_start(&before[..timestamp_start])?;

    let mut request_line = take_quoted(&mut rest)?;
    let method = take_word(&mut request_line);
    let target = unescape(take_word(&mut request_line));
    let status = StatusCode::from_bytes(take_word(&mut rest)).ok()?;
    Some(Entry {
        format: Format::Combined,
        time: times.parse(&before[timestamp_start + 1..])?,
        duration: None,
        client,
        request: RequestLine::new(method, &target, host)?,
        is_query_logged: true,
        headers: parse_headers(rest),
        status: Some(status),
        response_headers: Headers::new(),
    })
}

/// The host and the client, from what comes before the timestamp.
fn parse_start(mut text: &[u8]) -> Option<(Option<&[u8]>, Client)> {
    let first = take_list(&mut text);
    let second = take_list(&mut text);
    let third = take_word(&mut text);
    let fourth = take_word(&mut text);
    let has_more = !take_word(&mut text).is_empty();
    // Any word could be a name, so one counts only if `- user` is all that follows it.
    match (Client::parse(first), Client::parse(second)) {
        (_, Some(client @ (Client::Address(_) | Client::Hops(_)))) => Some((Some(first), client)),
        (Some(client @ (Client::Address(_) | Client::Hops(_))), _) => Some((None, client)),
        (Some(name), _) if second == b"-" && fourth.is_empty() => Some((None, name)),
        (_, Some(name)) if third == b"-" && !has_more => Some((Some(first), name)),
        _ => None,
    }
}

/// A word, or several with commas between them.
fn take_list<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let start = text.trim_ascii_start();
    while take_word(text).ends_with(b",") {}
    &start[..start.len().saturating_sub(text.len())]
}

fn parse_headers(mut rest: &[u8]) -> Headers {
    let mut headers = Headers::new();
    for name in [REFERER, USER_AGENT] {
        if let Some(field) = take_quoted(&mut rest) {
            headers.push((name, header_value(&unescape(field))));
        }
    }
    if let Some(field) = take_quoted(&mut rest)
        && is_forwarded_for(field)
    {
        let name = HeaderName::from_static("x-forwarded-for");
        headers.push((name, header_value(&unescape(field))));
    }
    headers
}

/// Traefik has its router's name where nginx has `X-Forwarded-For`.
fn is_forwarded_for(field: &[u8]) -> bool {
    let client = Client::parse(field);
    field == b"-" || matches!(client, Some(Client::Address(_) | Client::Hops(_)))
}

#[cfg(test)]
mod tests {
    use tollgate_core::Time;

    use super::*;

    #[test]
    fn apaches_and_nginxs_escapes_are_undone() {
        let line = br#"shop.test:443 ::1 - a [b] [10/Oct/2000:13:55:36 -0700] "GET /a\x22b\\ HTTP/1.1" 404 - "-" "say \"hi\"" "192.0.2.1""#;
        let times = &mut TimeParser::default();
        let entry = parse(line, times).unwrap();
        assert_eq!(entry.request.host.unwrap(), b"shop.test:443");
        assert_eq!(entry.client, Client::Address("::1".parse().unwrap()));
        assert_eq!(entry.status, Some(StatusCode::NOT_FOUND));
        assert_eq!(entry.request.target, br#"/a"b\"#);
        assert_eq!(entry.time, Time::from_ms(971_211_336_000));
        let values: Vec<_> = entry.headers.iter().map(|(_, value)| value).collect();
        assert_eq!(values, ["", "say \"hi\"", "192.0.2.1"]);

        let status_end = memmem::find(line, b"404").unwrap() + 3;
        for len in 0..line.len() {
            assert_eq!(parse(&line[..len], times).is_some(), len >= status_end);
        }
    }
}
