//! Makes an entry from a record, by what its fields are called.

use std::time::Duration;

use http::header::COOKIE;
use http::{HeaderName, StatusCode};
use tollgate_core::Time;

use super::address::Client;
use super::entry::{Entry, Format, Headers, RequestLine, header_value};
use super::record::{Field, Record};
use super::text::{parse_number, take_word};
use super::timestamp::TimeParser;

/// What Caddy and Traefik log in place of a secret header's value.
const REDACTED: &[u8] = b"REDACTED";
const MICROS_PER_SECOND: u64 = 1_000_000;

/// The names that a field may have, the best first.
type Names = &'static [&'static str];

/// What one program calls each part of a request.
pub(super) struct Schema {
    /// When the request began.
    pub(super) start: Names,
    /// When its response ended.
    pub(super) end: Names,
    /// The date, if `end` is only a time of day.
    pub(super) date: Names,
    pub(super) duration: Names,
    pub(super) duration_unit: Duration,
    pub(super) client: Names,
    /// It is the client if the line has no other.
    pub(super) forwarded_for: Names,
    /// As in `GET /a HTTP/1.1`.
    pub(super) request_line: Names,
    pub(super) method: Names,
    /// The path with its query.
    pub(super) target: Names,
    pub(super) path: Names,
    pub(super) query: Names,
    pub(super) host: Names,
    pub(super) status: Names,
    /// Fields that hold a request header, though they are not named after it.
    pub(super) headers: &'static [HeaderField],
    /// The rest of a name that starts with one of these is a request header's, a cookie's, or a
    /// response header's.
    pub(super) header_prefixes: Names,
    pub(super) cookie_prefixes: Names,
    pub(super) response_header_prefixes: Names,
}

pub(super) struct HeaderField {
    pub(super) header: &'static str,
    pub(super) names: Names,
}

impl Schema {
    pub(super) const EMPTY: Schema = Schema {
        start: &[],
        end: &[],
        date: &[],
        duration: &[],
        duration_unit: Duration::from_secs(1),
        client: &[],
        forwarded_for: &[],
        request_line: &[],
        method: &[],
        target: &[],
        path: &[],
        query: &[],
        host: &[],
        status: &[],
        headers: &[],
        header_prefixes: &[],
        cookie_prefixes: &[],
        response_header_prefixes: &[],
    };

    /// It is `None` if the record is not of a request, or a field holds something else than it should.
    pub(super) fn read(
        &self,
        record: &Record,
        format: Format,
        times: &mut TimeParser,
    ) -> Option<Entry> {
        let request = self.read_request_line(record)?;
        let (time, duration) = self.read_times(record, times)?;
        let status = match record.first(self.status) {
            Some(field) => StatusCode::from_u16(parse_number(field)? as u16).ok(),
            None => None,
        };
        let is_query_logged = request.target.contains(&b'?')
            || record.has_any(self.request_line)
            || record.has_any(self.target)
            || record.has_any(self.query);
        Some(Entry {
            format,
            time,
            duration,
            client: self.read_client(record)?,
            request,
            is_query_logged,
            headers: self.read_headers(record),
            status,
            response_headers: prefixed_headers(record, self.response_header_prefixes),
        })
    }

    fn read_request_line(&self, record: &Record) -> Option<RequestLine> {
        let host = record.first(self.host);
        if let Some(mut line) = record.first(self.request_line)
            && line.contains(&b' ')
        {
            let method = take_word(&mut line);
            return RequestLine::new(method, take_word(&mut line), host);
        }
        let method = record.first(self.method)?;
        // Some people give the name `request` to the target alone.
        let target = record.first(self.target);
        if let Some(target) = target.or(record.first(self.request_line)) {
            return RequestLine::new(method, target, host);
        }
        let mut target = record.first(self.path)?.to_vec();
        if let Some(query) = record.first(self.query)
            && !target.contains(&b'?')
        {
            target.push(b'?');
            target.extend_from_slice(query.strip_prefix(b"?").unwrap_or(query));
        }
        RequestLine::new(method, &target, host)
    }

    /// When the request began, and how long it took.
    fn read_times(
        &self,
        record: &Record,
        times: &mut TimeParser,
    ) -> Option<(Time, Option<Duration>)> {
        let duration = self.read_duration(record);
        let start = record.values(self.start).find_map(|at| times.parse(at));
        let date = record.first(self.date);
        let end = record.values(self.end).find_map(|at| match date {
            Some(date) => times.parse(&[date, at].join(&b' ')),
            None => times.parse(at),
        });
        match (start, end) {
            (Some(start), Some(end)) => {
                let between = Duration::from_micros(end.0.saturating_sub(start.0));
                Some((start, duration.or(Some(between))))
            }
            (Some(start), None) => Some((start, duration)),
            (None, Some(end)) => Some((start_of(end, duration.unwrap_or_default()), duration)),
            (None, None) => None,
        }
    }

    fn read_duration(&self, record: &Record) -> Option<Duration> {
        let units = parse_number(record.first(self.duration)?)?;
        Duration::try_from_secs_f64(units * self.duration_unit.as_secs_f64()).ok()
    }

    fn read_client(&self, record: &Record) -> Option<Client> {
        if let Some(field) = record.first(self.client) {
            return Client::parse(field);
        }
        // The caller wrote this header, so a line is readable whatever is in it.
        match record.first(self.forwarded_for).and_then(Client::parse) {
            Some(client @ (Client::Address(_) | Client::Hops(_))) => Some(client),
            Some(Client::Name(_) | Client::Unknown) | None => Some(Client::Unknown),
        }
    }

    fn read_headers(&self, record: &Record) -> Headers {
        let mut headers = prefixed_headers(record, self.header_prefixes);
        for HeaderField { header, names } in self.headers {
            if record.has_any(names) && !headers.iter().any(|(name, _)| name == header) {
                let value = header_value(record.first(names).unwrap_or_default());
                headers.push((HeaderName::from_static(header), value));
            }
        }
        for field in record.fields() {
            if let Some(name) = name_after(field, self.cookie_prefixes) {
                let cookie = [name.as_bytes(), &field.value].join(&b'=');
                headers.push((COOKIE, header_value(&cookie)));
            }
        }
        headers
    }
}

/// A time in whole seconds has lost its fraction, so the duration's fraction is not taken off it.
fn start_of(end: Time, duration: Duration) -> Time {
    let mut micros = u64::try_from(duration.as_micros()).unwrap_or(u64::MAX);
    if end.0.is_multiple_of(MICROS_PER_SECOND) {
        micros -= micros % MICROS_PER_SECOND;
    }
    Time(end.0.saturating_sub(micros))
}

fn prefixed_headers(record: &Record, prefixes: Names) -> Headers {
    let mut headers = Headers::new();
    for field in record.fields() {
        if let Some(name) = name_after(field, prefixes)
            && *field.value != *REDACTED
            && let Ok(name) = HeaderName::try_from(name.replace('_', "-"))
        {
            headers.push((name, header_value(&field.value)));
        }
    }
    headers
}

/// A field's name without its prefix. The prefixes `x-` and `x_` are a part of the header's name.
fn name_after<'a>(field: &'a Field, prefixes: Names) -> Option<&'a str> {
    let prefix = prefixes
        .iter()
        .find(|prefix| field.name.starts_with(**prefix))?;
    match *prefix {
        "x-" | "x_" => Some(&field.name),
        _ => Some(&field.name[prefix.len()..]),
    }
}
