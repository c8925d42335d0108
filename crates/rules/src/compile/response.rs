//! Checks and compiles what the caller gets: `[response]`, and a rule's `response` and `header_suffix`.

use std::fmt;
use std::sync::Arc;

use ahash::AHashSet;
use http::HeaderValue;
use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

use super::syntax::{self, Origins, Text};
use super::value::{CompileError, parse_optional, parse_optional_list, parse_value};
use crate::cors::{AllowedOrigins, parse_entry};
use crate::denial_body::{DenialBody, Template};
use crate::header_suffix::LimitHeaderNames;
use crate::rule::Rule;

const MAX_BODY_BYTES: usize = 64 << 10;
const NO_BODY: &str = "`content_type` needs a `body`";

/// Compiles the rules' settings, one rule after another.
pub(super) struct ResponseCompiler {
    default_body: Option<Template>,
    default_content_type: Option<HeaderValue>,
    suffixes: AHashSet<String>,
}

impl ResponseCompiler {
    pub(super) fn new(
        defaults: &syntax::Response,
        rules: &[syntax::Rule],
    ) -> Result<ResponseCompiler, CompileError> {
        if let Some(content_type) = &defaults.content_type
            && defaults.body.is_none()
            && rules.iter().all(|rule| rule.response.body.is_none())
        {
            return Err(CompileError::at(content_type, NO_BODY));
        }
        Ok(ResponseCompiler {
            default_body: compile_body(&defaults.body)?,
            default_content_type: parse_optional(&defaults.content_type, parse_content_type)?,
            suffixes: AHashSet::new(),
        })
    }

    pub(super) fn complete(
        &mut self,
        rule: &mut Rule,
        written: &syntax::Rule,
    ) -> Result<(), CompileError> {
        rule.denial_body = self.denial_body(&written.response)?;
        if let Some(suffix) = &written.header_suffix {
            rule.own_headers = Some(parse_value(suffix, LimitHeaderNames::with_suffix)?);
            let folded = suffix.get_ref().trim().to_ascii_lowercase();
            if !self.suffixes.insert(folded) {
                let cause = "another rule has this `header_suffix`";
                return Err(CompileError::quoting(suffix, cause));
            }
        }
        Ok(())
    }

    fn denial_body(&self, own: &syntax::RuleResponse) -> Result<Option<DenialBody>, CompileError> {
        let content_type = parse_optional(&own.content_type, parse_content_type)?;
        let content_type = content_type.or_else(|| self.default_content_type.clone());
        let body = compile_body(&own.body)?.or_else(|| self.default_body.clone());
        match (body, &own.content_type) {
            (Some(body), _) => Ok(Some(DenialBody::new(body, content_type))),
            (None, Some(content_type)) => Err(CompileError::at(content_type, NO_BODY)),
            (None, None) => Ok(None),
        }
    }
}

pub(super) fn compile_cors(
    written: &Option<Spanned<Origins>>,
) -> Result<Option<Arc<AllowedOrigins>>, CompileError> {
    let Some(written) = written else {
        return Ok(None);
    };
    let texts = match written.get_ref() {
        Origins::One(text) => vec![Spanned::new(written.span(), text.clone())],
        Origins::List(texts) => texts.clone(),
    };
    let list = Some(Spanned::new(written.span(), texts));
    let entries = parse_optional_list(&list, parse_entry)?;
    Ok(Some(Arc::new(AllowedOrigins::new(entries))))
}

/// Unlike other values, a body keeps the white space around it.
fn compile_body(written: &Option<Text>) -> Result<Option<Template>, CompileError> {
    let Some(text) = written else {
        return Ok(None);
    };
    if text.get_ref().len() > MAX_BODY_BYTES {
        return Err(CompileError::at(text, "a `body` has at most 64 KiB"));
    }
    // A body of several lines is the same however its file was saved.
    Ok(Some(Template::parse(&text.get_ref().replace("\r\n", "\n"))))
}

fn parse_content_type(text: &str) -> Result<HeaderValue, &'static str> {
    const EXPECTED: &str = "expected a media type, such as application/json";
    let media_type = text.split(';').next().unwrap_or_default().trim_end();
    let (kind, subtype) = media_type.split_once('/').ok_or(EXPECTED)?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "!#$&-^_.+".contains(c);
    let is_name = |name: &str| !name.is_empty() && name.chars().all(is_allowed);
    if !is_name(kind) || !is_name(subtype) || !text.is_ascii() {
        return Err(EXPECTED);
    }
    HeaderValue::from_str(text).map_err(|_| EXPECTED)
}

/// An untagged enum would lose the positions of the list's entries.
impl<'de> Deserialize<'de> for Origins {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Origins, D::Error> {
        deserializer.deserialize_any(OriginsVisitor)
    }
}

struct OriginsVisitor;

impl<'de> Visitor<'de> for OriginsVisitor {
    type Value = Origins;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(r#"a list of origins, or "*""#)
    }

    fn visit_str<E>(self, text: &str) -> Result<Origins, E> {
        Ok(Origins::One(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, entries: A) -> Result<Origins, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(entries)).map(Origins::List)
    }
}
