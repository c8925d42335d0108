//! The parts of a request that can say who is calling.

use std::borrow::Cow;
use std::fmt;

use http::HeaderName;

use crate::body::{FieldName, JsonPointer};
use crate::claims::MAX_CLAIM_NAME_BYTES;
use crate::key::Label;
use crate::name::parse_header_name;

/// An entry of a rule's `by` list, or of the file's `client` list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// Whatever the file's `client` list finds.
    Client,
    Ip,
    Fingerprint,
    Header(HeaderName),
    Cookie(String),
    Query(String),
    /// The segment of the path that `{name}` matched.
    Param(String),
    /// A claim of the bearer token, once that is verified.
    Claim(String),
    /// `json:` or `form:`.
    Body(FieldName),
    /// Another source, trimmed and in lower case. That one is not itself `Lowercase`.
    Lowercase(Box<Source>),
}

impl Source {
    pub(crate) fn parse(text: &str) -> Result<Source, &'static str> {
        if let Some((kind, inner)) = text.split_once(':')
            && kind.trim().eq_ignore_ascii_case("lowercase")
        {
            return match Source::parse_base(inner)? {
                Source::Client => Err("put lowercase: on the entries of `client`"),
                inner => Ok(Source::Lowercase(Box::new(inner))),
            };
        }
        Source::parse_base(text)
    }

    fn parse_base(text: &str) -> Result<Source, &'static str> {
        let (kind, name) = text.split_once(':').unwrap_or((text, ""));
        let kind = kind.trim().to_ascii_lowercase();
        let name = name.trim();
        let has_name = !name.is_empty();
        match kind.as_str() {
            "client" if !has_name => Ok(Source::Client),
            "ip" if !has_name => Ok(Source::Ip),
            "fingerprint" if !has_name => Ok(Source::Fingerprint),
            "header" if has_name => Ok(Source::Header(parse_header_name(name)?)),
            "cookie" if has_name => Ok(Source::Cookie(name.to_owned())),
            "query" if has_name => Ok(Source::Query(name.to_owned())),
            "param" if has_name => Ok(Source::Param(name.to_owned())),
            "jwt" if name.len() > MAX_CLAIM_NAME_BYTES => {
                Err("a claim's name has 256 bytes at most")
            }
            "jwt" if has_name => Ok(Source::Claim(name.to_owned())),
            "json" if has_name => Ok(Source::Body(FieldName::Json(JsonPointer::parse(name)?))),
            "form" if has_name => Ok(Source::Body(FieldName::Form(name.to_owned()))),
            _ => Err(
                "expected ip, header:NAME, cookie:NAME, query:NAME, param:NAME, fingerprint or \
                 client, or jwt:CLAIM, json:POINTER, form:NAME or lowercase:SOURCE",
            ),
        }
    }

    /// This source without `lowercase:`.
    pub(crate) fn base(&self) -> &Source {
        match self {
            Source::Lowercase(inner) => inner,
            source => source,
        }
    }

    pub(crate) fn reads_body(&self) -> bool {
        matches!(self.base(), Source::Body(_))
    }

    pub(crate) fn reads_claim(&self) -> bool {
        matches!(self.base(), Source::Claim(_))
    }

    pub(crate) fn reads_path(&self) -> bool {
        matches!(self.base(), Source::Param(_))
    }

    /// Turns a value of [`Source::base`] into this source's.
    pub(crate) fn normalize<'a>(&self, value: Cow<'a, [u8]>) -> Cow<'a, [u8]> {
        match self {
            Source::Lowercase(_) => Cow::Owned(to_lower_case(&value)),
            _ => value,
        }
    }

    /// How a store key names this source.
    pub(crate) fn label(&self) -> Label<'_> {
        let (kind, name) = match self {
            Source::Client => ("client", ""),
            Source::Ip => return Label::IP,
            Source::Fingerprint => ("fingerprint", ""),
            Source::Header(name) => ("header", name.as_str()),
            Source::Cookie(name) => ("cookie", name.as_str()),
            Source::Query(name) => ("query", name.as_str()),
            Source::Param(name) => ("param", name.as_str()),
            Source::Claim(name) => ("jwt", name.as_str()),
            Source::Body(FieldName::Json(pointer)) => ("json", pointer.as_str()),
            Source::Body(FieldName::Form(name)) => ("form", name.as_str()),
            Source::Lowercase(inner) => return inner.label(),
        };
        Label { kind, name }
    }
}

/// As a rules file spells it.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Source::Lowercase(inner) = self {
            return write!(f, "lowercase:{inner}");
        }
        match self.label() {
            Label { kind, name: "" } => f.write_str(kind),
            Label { kind, name } => write!(f, "{kind}:{name}"),
        }
    }
}

/// Trims a value, and puts it in lower case. PHP, Ruby and Java also trim control characters, and
/// JavaScript trims a byte order mark.
pub(crate) fn to_lower_case(value: &[u8]) -> Vec<u8> {
    let is_padding = |c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}';
    match str::from_utf8(value) {
        Ok(text) => text.trim_matches(is_padding).to_lowercase().into_bytes(),
        Err(_) => value.trim_ascii().to_ascii_lowercase(),
    }
}
