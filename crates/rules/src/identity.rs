//! The parts of a request that can say who is calling.

use std::borrow::Cow;

use http::HeaderName;
use http::header::AUTHORIZATION;
use percent_encoding::percent_decode;

use crate::RequestInfo;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// Whatever the file's `client` list finds.
    Client,
    Ip,
    Fingerprint,
    Header(HeaderName),
    Cookie(String),
    Query(String),
    Param(String),
}

/// The label of an identity that the application handed over.
pub(crate) const CALLER: (&str, &str) = ("caller", "");

pub(crate) fn parse_header_name(text: &str) -> Result<HeaderName, &'static str> {
    text.parse().map_err(|_| "expected the name of a header")
}

/// Backends accept a scheme in any case, and any number of spaces after it. `Bearer` is dropped.
pub(crate) fn plain_credentials(value: &[u8]) -> Cow<'_, [u8]> {
    let Some(space) = value.iter().position(u8::is_ascii_whitespace) else {
        return value.into();
    };
    match (
        value[..space].to_ascii_lowercase(),
        value[space..].trim_ascii(),
    ) {
        (scheme, token) if scheme == b"bearer" => token.into(),
        (scheme, token) => [&scheme, token].join(&b' ').into(),
    }
}

impl Source {
    pub(crate) fn parse(text: &str) -> Result<Source, &'static str> {
        let (kind, name) = text.split_once(':').unwrap_or((text, ""));
        let name = name.trim();
        Ok(
            match (kind.trim().to_ascii_lowercase().as_str(), name.len()) {
                ("client", 0) => Source::Client,
                ("ip", 0) => Source::Ip,
                ("fingerprint", 0) => Source::Fingerprint,
                ("header", 1..) => Source::Header(parse_header_name(name)?),
                ("cookie", 1..) => Source::Cookie(name.into()),
                ("query", 1..) => Source::Query(name.into()),
                ("param", 1..) => Source::Param(name.into()),
                _ => {
                    return Err(
                        "expected ip, header:NAME, cookie:NAME, query:NAME, param:NAME, fingerprint or client",
                    );
                }
            },
        )
    }

    /// Its kind and its name, for store keys.
    pub(crate) fn label(&self) -> (&'static str, &str) {
        match self {
            Source::Client => ("client", ""),
            Source::Ip => ("ip", ""),
            Source::Fingerprint => ("fingerprint", ""),
            Source::Header(name) => ("header", name.as_str()),
            Source::Cookie(name) => ("cookie", name),
            Source::Query(name) => ("query", name),
            Source::Param(name) => ("param", name),
        }
    }

    /// The first and the last value of a header, cookie or query parameter. Backends differ in which
    /// they read when there are several.
    pub(crate) fn values<'a>(&self, facts: &RequestInfo<'a>) -> Option<[Cow<'a, [u8]>; 2]> {
        fn ends<T: Clone>(mut values: impl Iterator<Item = T>) -> Option<[T; 2]> {
            let first = values.next()?;
            Some([first.clone(), values.last().unwrap_or(first)])
        }
        let pairs = |item: &'a [u8]| {
            item.iter()
                .position(|byte| *byte == b'=')
                .map(|at| (&item[..at], &item[at + 1..]))
        };
        match self {
            Source::Header(name) => {
                let values = facts
                    .headers
                    .get_all(name)
                    .into_iter()
                    .map(|value| value.as_bytes().trim_ascii());
                ends(values.map(|value| {
                    if name == AUTHORIZATION {
                        plain_credentials(value)
                    } else {
                        value.into()
                    }
                }))
            }
            Source::Cookie(name) => {
                let cookies = facts
                    .items("cookie", b';')
                    .filter_map(pairs)
                    .filter(|(key, _)| key.trim_ascii() == name.as_bytes());
                let unquoted = |value: &'a [u8]| {
                    value
                        .strip_prefix(b"\"")
                        .and_then(|rest| rest.strip_suffix(b"\""))
                        .unwrap_or(value)
                };
                ends(cookies.map(|(_, value)| percent_decode(unquoted(value.trim_ascii())).into()))
            }
            Source::Query(name) => {
                // Not `form_urlencoded`, which gives all bytes that are not UTF-8 one and the same value.
                let decode = |text: &[u8]| {
                    let spaced: Vec<u8> = text
                        .iter()
                        .map(|byte| if *byte == b'+' { b' ' } else { *byte })
                        .collect();
                    percent_decode(&spaced).collect::<Vec<u8>>()
                };
                let parameters = facts
                    .path_and_query()
                    .1
                    .split(|byte| *byte == b'&')
                    .filter_map(pairs);
                ends(
                    parameters
                        .filter(|(key, _)| decode(key) == name.as_bytes())
                        .map(|(_, value)| decode(value).into()),
                )
            }
            Source::Client | Source::Ip | Source::Fingerprint | Source::Param(_) => None,
        }
    }
}
