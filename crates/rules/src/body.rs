//! Reads the fields of a request's body, in every way that a backend might.
//!
//! `Content-Type` does not choose the format, since many backends ignore it.

mod field;
mod form;
mod json;
mod json_tokens;
mod multipart;

use std::borrow::Cow;

use http::HeaderMap;
use http::header::CONTENT_LENGTH;

pub(crate) use self::field::Field;
pub(crate) use self::json::JsonPointer;
use crate::bytes::split_once;
use crate::error::PlanError;
use crate::request::RequestInfo;

/// How many combinations of repeated fields a request may be counted under.
const MAX_COMBINATIONS: usize = 16;
/// The starts of the names of the character sets in which ASCII text is itself.
const PLAIN_CHARSETS: [&str; 8] = [
    "utf-8",
    "utf8",
    "us-ascii",
    "ascii",
    "iso-8859-",
    "iso8859",
    "latin",
    "windows-125",
];

/// A field of a body, as a source names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FieldName {
    Json(JsonPointer),
    Form(String),
}

/// A field that has been read, and which of its values is being counted.
struct KnownField<'a> {
    name: &'a FieldName,
    field: Field,
    /// `None` until the field is a part of an identity.
    choice: Option<usize>,
}

/// The body of one request. Each field is read once, when a rule first needs it.
pub(crate) struct BodyFields<'a> {
    request: &'a RequestInfo<'a>,
    max_bytes: usize,
    fields: Vec<KnownField<'a>>,
    /// The indexes of the fields that have a `choice`, in the order in which they got it.
    chosen: Vec<usize>,
    combinations: usize,
}

impl<'a> BodyFields<'a> {
    pub(crate) fn new(request: &'a RequestInfo<'a>, max_bytes: usize) -> BodyFields<'a> {
        BodyFields {
            request,
            max_bytes,
            fields: Vec::new(),
            chosen: Vec::new(),
            combinations: 1,
        }
    }

    /// Whether a field was looked for.
    pub(crate) fn was_read(&self) -> bool {
        !self.fields.is_empty()
    }

    /// All the values of a field.
    pub(crate) fn field(&mut self, name: &'a FieldName) -> Result<&Field, PlanError> {
        let index = self.index_of(name)?;
        Ok(&self.fields[index].field)
    }

    /// The field's value in the current combination.
    pub(crate) fn value(&mut self, name: &'a FieldName) -> Result<Option<Vec<u8>>, PlanError> {
        let index = self.index_of(name)?;
        let known = &mut self.fields[index];
        if known.choice.is_none() {
            self.chosen.push(index);
        }
        let choice = *known.choice.get_or_insert(0);
        Ok(known.field.all_values()?.get(choice).cloned())
    }

    /// Goes back to the first combination.
    pub(crate) fn restart(&mut self) {
        for index in self.chosen.drain(..) {
            self.fields[index].choice = None;
        }
        self.combinations = 1;
    }

    /// Moves to the next combination of the values of the fields that were used, as an odometer
    /// does. It gives `false` after the last.
    pub(crate) fn next_combination(&mut self) -> Result<bool, PlanError> {
        for &index in self.chosen.iter().rev() {
            let known = &mut self.fields[index];
            let next = known.choice.unwrap_or(0) + 1;
            if next >= known.field.reading_count() {
                known.choice = Some(0);
                continue;
            }
            known.choice = Some(next);
            self.combinations += 1;
            if self.combinations > MAX_COMBINATIONS {
                return Err(PlanError::AmbiguousBody);
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn index_of(&mut self, name: &'a FieldName) -> Result<usize, PlanError> {
        if let Some(index) = self.fields.iter().position(|known| known.name == name) {
            return Ok(index);
        }
        self.check_readable()?;
        let field = read_field(self.request, name)?;
        self.fields.push(KnownField {
            name,
            field,
            choice: None,
        });
        Ok(self.fields.len() - 1)
    }

    /// Most of these faults show in the head, so the body need not be read to find them.
    fn check_readable(&self) -> Result<(), PlanError> {
        let request = self.request;
        let mut codings = request.header_items("content-encoding", b',');
        let mut transfer_codings = request.header_items("transfer-encoding", b',');
        let mut charsets = content_type_parameters(request.headers, "charset");
        if codings.any(|coding| !coding.eq_ignore_ascii_case(b"identity"))
            || transfer_codings.any(|coding| !coding.eq_ignore_ascii_case(b"chunked"))
            || charsets.any(|charset| !is_plain_charset(charset))
        {
            return Err(PlanError::EncodedBody);
        }
        let len = request.body.map_or(0, <[u8]>::len) as u64;
        let max_bytes = self.max_bytes;
        if len.max(declared_len(request.headers).unwrap_or(0)) > max_bytes as u64 {
            return Err(PlanError::LargeBody { max_bytes });
        }
        Ok(())
    }
}

fn read_field(request: &RequestInfo, name: &FieldName) -> Result<Field, PlanError> {
    let body = request.body.unwrap_or_default();
    let mut field = Field::default();
    match name {
        FieldName::Json(pointer) => json::read(body, pointer, &mut field),
        FieldName::Form(name) => {
            // Rails, Laravel, Spring and others take a form's field from any of these.
            form::read(body, name, &mut field);
            multipart::read(body, request.headers, name, &mut field)?;
            json::read(body, &JsonPointer::for_form_field(name), &mut field);
            form::read(request.query(), name, &mut field);
        }
    }
    Ok(field)
}

fn declared_len(headers: &HeaderMap) -> Option<u64> {
    headers.get(CONTENT_LENGTH)?.to_str().ok()?.parse().ok()
}

fn is_plain_charset(charset: &[u8]) -> bool {
    let charset = charset.to_ascii_lowercase();
    let mut names = PLAIN_CHARSETS.iter();
    names.any(|name| charset.starts_with(name.as_bytes()))
}

fn content_type_parameters<'a>(
    headers: &'a HeaderMap,
    name: &'a str,
) -> impl Iterator<Item = &'a [u8]> {
    let lines = headers.get_all("content-type").into_iter();
    lines.flat_map(move |line| parameters(line.as_bytes(), name))
}

/// The values of a parameter in a header such as `text/plain; charset="utf-8"`. Backends disagree
/// about a `;` in quotes, so it always separates.
fn parameters<'a>(header: &'a [u8], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    header
        .split(|byte| *byte == b';')
        .filter_map(|parameter| split_once(parameter, b'='))
        .filter(|(key, _)| key.trim_ascii().eq_ignore_ascii_case(name.as_bytes()))
        .map(|(_, value)| match value.trim_ascii() {
            [b'"', inner @ .., b'"'] => inner,
            bare => bare,
        })
}

/// A body without the byte order mark of UTF-8.
fn without_bom(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

/// The first and the last value of a field that a body may repeat.
#[derive(Default)]
struct FirstAndLast<'a> {
    first: Option<Cow<'a, [u8]>>,
    last: Option<Cow<'a, [u8]>>,
}

impl<'a> FirstAndLast<'a> {
    fn push(&mut self, value: Cow<'a, [u8]>) {
        if self.first.is_none() {
            self.first = Some(value);
        } else {
            self.last = Some(value);
        }
    }

    fn add_to(self, field: &mut Field) {
        for value in [self.first, self.last].into_iter().flatten() {
            field.add(&value);
        }
    }
}
