//! Reads the single values of a file of cases.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use jiff::Timestamp;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tollgate_core::{Time, parse_spoken_duration_ms};
use toml::{Spanned, Value};

use super::syntax::Fields;

/// An error, at a byte of the file.
pub(super) struct Fault {
    pub(super) offset: usize,
    pub(super) cause: String,
}

impl Fault {
    pub(super) fn at<T>(value: &Spanned<T>, cause: impl Into<String>) -> Fault {
        Fault {
            offset: value.span().start,
            cause: cause.into(),
        }
    }
}

pub(super) fn status(value: &Spanned<i64>) -> Result<StatusCode, Fault> {
    let status = match *value.get_ref() {
        number @ 100..600 => StatusCode::from_u16(number as u16).ok(),
        _ => None,
    };
    status.ok_or_else(|| Fault::at(value, "expected a status from 100 to 599"))
}

pub(super) fn duration(value: &Spanned<Value>) -> Result<Duration, Fault> {
    let duration = parse_duration(value.get_ref());
    duration.ok_or_else(|| Fault::at(value, "expected a duration, such as \"500ms\" or \"2m\""))
}

fn parse_duration(value: &Value) -> Option<Duration> {
    match value {
        Value::Integer(seconds) => Some(Duration::from_secs(u64::try_from(*seconds).ok()?)),
        Value::Float(seconds) => Duration::try_from_secs_f64(*seconds).ok(),
        // No window is this short, so a rules file has no use for it.
        Value::String(text) if matches!(text.trim(), "0" | "0s" | "0ms") => Some(Duration::ZERO),
        Value::String(text) => parse_spoken_duration_ms(text).map(Duration::from_millis),
        _ => None,
    }
}

pub(super) fn date(value: &Spanned<Value>) -> Result<SystemTime, Fault> {
    let expected = "expected a time with an offset from 1970 to 2199, such as 2026-03-01T10:00:00Z";
    parse_date(value.get_ref()).ok_or_else(|| Fault::at(value, expected))
}

/// A time that is written as a date, or as a duration since `start`.
pub(super) fn time(value: &Spanned<Value>, start: SystemTime) -> Result<SystemTime, Fault> {
    let time = match parse_duration(value.get_ref()) {
        Some(duration) => start.checked_add(duration).filter(is_on_clock),
        None => parse_date(value.get_ref()),
    };
    let expected = "expected the time since the case's start, such as \"61s\", \
                    or a time with an offset before 2200, such as 2026-03-01T10:00:00Z";
    time.ok_or_else(|| Fault::at(value, expected))
}

fn parse_date(value: &Value) -> Option<SystemTime> {
    let timestamp: Timestamp = match value {
        Value::Datetime(date) => date.to_string().parse().ok()?,
        Value::String(text) => text.trim().parse().ok()?,
        _ => return None,
    };
    let since_epoch = Duration::try_from(timestamp.as_duration()).ok()?;
    UNIX_EPOCH.checked_add(since_epoch).filter(is_on_clock)
}

pub(super) fn is_on_clock(time: &SystemTime) -> bool {
    let since_epoch = time.duration_since(UNIX_EPOCH);
    since_epoch.is_ok_and(|since| since < Duration::from_micros(Time::END.0))
}

pub(super) fn headers(fields: &Fields) -> Result<HeaderMap, Fault> {
    let mut headers = HeaderMap::new();
    for (name, value) in fields {
        let name = HeaderName::try_from(name.trim())
            .map_err(|_| Fault::at(value, format!("{name:?} is not a header's name")))?;
        for text in texts(value)? {
            let text = HeaderValue::try_from(text.trim())
                .map_err(|_| Fault::at(value, "a header may have no control characters"))?;
            headers
                .try_append(&name, text)
                .map_err(|_| Fault::at(value, "there are too many headers"))?;
        }
    }
    Ok(headers)
}

pub(super) fn form(fields: &Fields) -> Result<String, Fault> {
    let mut pairs = Vec::new();
    for (name, value) in fields {
        for text in texts(value)? {
            let name = utf8_percent_encode(name, NON_ALPHANUMERIC);
            let text = utf8_percent_encode(&text, NON_ALPHANUMERIC);
            pairs.push(format!("{name}={text}"));
        }
    }
    Ok(pairs.join("&"))
}

/// A field's values. A list repeats the field.
fn texts(value: &Spanned<Value>) -> Result<Vec<String>, Fault> {
    let items = match value.get_ref() {
        Value::Array(items) => &items[..],
        one => std::slice::from_ref(one),
    };
    let mut texts = Vec::new();
    for item in items {
        texts.push(match item {
            Value::String(text) => text.clone(),
            Value::Integer(number) => number.to_string(),
            _ => {
                return Err(Fault::at(
                    value,
                    "expected text, an integer, or a list of them",
                ));
            }
        });
    }
    Ok(texts)
}

pub(super) fn json(value: &Value) -> serde_json::Value {
    match value {
        Value::String(text) => text.as_str().into(),
        Value::Integer(number) => (*number).into(),
        Value::Float(number) => (*number).into(),
        Value::Boolean(flag) => (*flag).into(),
        Value::Datetime(date) => date.to_string().into(),
        Value::Array(items) => items.iter().map(json).collect(),
        Value::Table(table) => table.iter().map(|(key, item)| (key, json(item))).collect(),
    }
}
