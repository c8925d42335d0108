//! Reads and decodes the values of a request's headers, cookies and query.

use std::borrow::Cow;

use http::HeaderName;
use http::header::AUTHORIZATION;
use percent_encoding::percent_decode;

use crate::bytes::split_once;
use crate::request::RequestInfo;

/// The values of a header, cookie or query parameter that a request may repeat. Some backends read
/// the first, and others the last.
#[derive(Clone)]
pub(crate) struct Values<'a> {
    pub(crate) first: Cow<'a, [u8]>,
    /// `None` if the request has only one value.
    pub(crate) last: Option<Cow<'a, [u8]>>,
}

impl<'a> Values<'a> {
    pub(crate) fn single(first: Cow<'a, [u8]>) -> Values<'a> {
        Values { first, last: None }
    }

    pub(crate) fn of_header(request: &RequestInfo<'a>, name: &HeaderName) -> Option<Values<'a>> {
        let lines = request.headers.get_all(name).into_iter();
        let values = lines.map(|line| line.as_bytes().trim_ascii());
        if name == AUTHORIZATION {
            Values::decode(values, normalize_credentials)
        } else {
            Values::decode(values, Cow::Borrowed)
        }
    }

    pub(crate) fn of_cookie(request: &RequestInfo<'a>, name: &str) -> Option<Values<'a>> {
        let values = request
            .header_items("cookie", b';')
            .filter_map(|cookie| split_once(cookie, b'='))
            .filter(|(key, _)| key.trim_ascii() == name.as_bytes())
            .map(|(_, value)| value);
        Values::decode(values, decode_cookie)
    }

    pub(crate) fn of_query(request: &RequestInfo<'a>, name: &str) -> Option<Values<'a>> {
        let values = request
            .query()
            .split(|byte| *byte == b'&')
            .filter_map(|parameter| split_once(parameter, b'='))
            .filter(|(key, _)| decode_query(key) == name.as_bytes())
            .map(|(_, value)| value);
        Values::decode(values, decode_query)
    }

    fn decode(
        mut values: impl Iterator<Item = &'a [u8]>,
        decode: impl Fn(&'a [u8]) -> Cow<'a, [u8]>,
    ) -> Option<Values<'a>> {
        let first = decode(values.next()?);
        let last = values.last().map(decode);
        Some(Values { first, last })
    }
}

/// Gives all spellings of an `Authorization` value one form. Backends accept a scheme in any case,
/// and any number of spaces after it. The scheme `Bearer` is dropped.
pub(crate) fn normalize_credentials(value: &[u8]) -> Cow<'_, [u8]> {
    let Some(space) = value.iter().position(u8::is_ascii_whitespace) else {
        return Cow::Borrowed(value);
    };
    let scheme = &value[..space];
    let token = value[space..].trim_ascii();
    if scheme.eq_ignore_ascii_case(b"bearer") {
        return Cow::Borrowed(token);
    }
    Cow::Owned([&scheme.to_ascii_lowercase(), token].join(&b' '))
}

fn decode_cookie(value: &[u8]) -> Cow<'_, [u8]> {
    let unquoted = match value.trim_ascii() {
        [b'"', inner @ .., b'"'] => inner,
        bare => bare,
    };
    percent_decode(unquoted).into()
}

/// The `form_urlencoded` crate is no use here: it maps all bytes that are not UTF-8 to one value.
pub(crate) fn decode_query(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'+') {
        return percent_decode(text).into();
    }
    let with_spaces: Vec<u8> = text
        .iter()
        .map(|&byte| if byte == b'+' { b' ' } else { byte })
        .collect();
    Cow::Owned(percent_decode(&with_spaces).collect())
}
