//! Path patterns, such as `/users/{id}/**`.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use crate::glob::{Glob, Wildcard};
use crate::name::is_word;
use crate::path::{Reading, Segment};

const MAX_SEGMENTS: usize = 64;

#[derive(Clone, Debug)]
pub(crate) enum SegmentPattern {
    /// Decoded, and in lower case.
    Literal(Vec<u8>),
    /// `*`, which matches any one segment.
    Wildcard,
    /// `{name}`, which matches any one segment and names it.
    Parameter(String),
    /// Text with `*` or `{name}` in it, decoded and in lower case.
    Glob(Glob),
}

impl SegmentPattern {
    fn parse(text: &str) -> Result<SegmentPattern, &'static str> {
        if let Some(rest) = text.strip_prefix('{')
            && let Some(name) = rest.strip_suffix('}')
            && is_word(name)
        {
            return Ok(SegmentPattern::Parameter(name.to_owned()));
        }
        if text == "*" {
            return Ok(SegmentPattern::Wildcard);
        }
        if text.starts_with(':') {
            return Err("a path's parameter is written {name}");
        }
        if text == "." || text == ".." {
            return Err("a path has no . or .. segments");
        }
        if text.contains(['*', '{', '}']) {
            return Ok(SegmentPattern::Glob(parse_glob(text)?));
        }
        Ok(SegmentPattern::Literal(parse_literal(text)))
    }

    fn matches(&self, segment: &[u8]) -> bool {
        match self {
            SegmentPattern::Literal(literal) => literal.eq_ignore_ascii_case(segment),
            SegmentPattern::Wildcard | SegmentPattern::Parameter(_) => true,
            SegmentPattern::Glob(glob) => glob.matches(&lower_case(segment)),
        }
    }

    fn has_parameter(&self, name: &str) -> bool {
        match self {
            SegmentPattern::Literal(_) | SegmentPattern::Wildcard => false,
            SegmentPattern::Parameter(parameter) => parameter == name,
            SegmentPattern::Glob(glob) => {
                let mut wildcards = glob.wildcards.iter();
                wildcards.any(|wildcard| wildcard.name.as_deref() == Some(name))
            }
        }
    }
}

fn parse_literal(text: &str) -> Vec<u8> {
    let lower_case = percent_decode_str(text).map(|byte| byte.to_ascii_lowercase());
    lower_case.collect()
}

fn parse_glob(text: &str) -> Result<Glob, &'static str> {
    let (prefix, mut rest) = split_literal(text);
    let mut wildcards = Vec::new();
    while !rest.is_empty() {
        let (name, after) = split_wildcard(rest)?;
        let (literal, after) = split_literal(after);
        if literal.is_empty() && after.starts_with(['*', '{']) {
            return Err("two wildcards need text between them, and ** is a whole last segment");
        }
        wildcards.push(Wildcard { name, literal });
        rest = after;
    }
    Ok(Glob { prefix, wildcards })
}

/// The text up to the next wildcard, and the rest.
fn split_literal(text: &str) -> (Vec<u8>, &str) {
    let (literal, rest) = text.split_at(text.find(['*', '{', '}']).unwrap_or(text.len()));
    (parse_literal(literal), rest)
}

/// The name of the wildcard that `text` starts with, and the rest.
fn split_wildcard(text: &str) -> Result<(Option<String>, &str), &'static str> {
    if let Some(rest) = text.strip_prefix('*') {
        return Ok((None, rest));
    }
    if let Some(inside) = text.strip_prefix('{')
        && let Some((name, rest)) = inside.split_once('}')
        && is_word(name)
    {
        return Ok((Some(name.to_owned()), rest));
    }
    Err("a path's parameter is written {name}")
}

/// Most segments are in lower case already, and need no copy.
pub(crate) fn lower_case(segment: &[u8]) -> Cow<'_, [u8]> {
    if segment.iter().any(u8::is_ascii_uppercase) {
        Cow::Owned(segment.to_ascii_lowercase())
    } else {
        Cow::Borrowed(segment)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    pub(crate) segments: Vec<SegmentPattern>,
    /// Whether the pattern ends in `**`, and so also matches longer paths.
    pub(crate) is_prefix: bool,
}

impl PathPattern {
    /// `/**`.
    pub(crate) const ANY_PATH: PathPattern = PathPattern {
        segments: Vec::new(),
        is_prefix: true,
    };

    pub(crate) fn parse(text: &str) -> Result<PathPattern, &'static str> {
        if !text.starts_with('/') || text.contains(['?', '#']) {
            return Err("a path starts with / and has no query");
        }
        let mut parts: Vec<&str> = text.split('/').filter(|part| !part.is_empty()).collect();
        let is_prefix = parts.last() == Some(&"**");
        if is_prefix {
            parts.pop();
        }
        if parts.len() > MAX_SEGMENTS {
            return Err("a path has at most 64 segments");
        }
        let segments = parts.into_iter().map(SegmentPattern::parse);
        Ok(PathPattern {
            segments: segments.collect::<Result<_, _>>()?,
            is_prefix,
        })
    }

    pub(crate) fn matches(&self, path: &[Segment]) -> bool {
        let length_fits = if self.is_prefix {
            path.len() >= self.segments.len()
        } else {
            path.len() == self.segments.len()
        };
        let mut pairs = self.segments.iter().zip(path);
        length_fits && pairs.all(|(pattern, segment)| pattern.matches(segment))
    }

    pub(crate) fn has_parameter(&self, name: &str) -> bool {
        let mut segments = self.segments.iter();
        segments.any(|segment| segment.has_parameter(name))
    }

    /// The index of the segment that has `{name}`.
    pub(crate) fn parameter_index(&self, name: &str) -> Option<usize> {
        let mut segments = self.segments.iter();
        segments.position(|segment| segment.has_parameter(name))
    }

    /// What `{name}` took of a path that this pattern matches.
    pub(crate) fn parameter<'a>(&self, name: &str, path: &[Segment<'a>]) -> Option<&'a [u8]> {
        let mut pairs = self.segments.iter().zip(path);
        let (pattern, segment) = pairs.find(|(pattern, _)| pattern.has_parameter(name))?;
        let mut taken = 0..segment.len();
        if let SegmentPattern::Glob(glob) = pattern {
            glob.capture(&lower_case(segment), |found, range| {
                if found == name {
                    taken = range;
                }
            })?;
        }
        Some(&segment[taken])
    }
}

/// Whether every reading of a path matches one of the patterns.
pub(crate) fn match_every_reading(patterns: &[PathPattern], readings: &[Reading]) -> bool {
    readings
        .iter()
        .all(|reading| patterns.iter().any(|pattern| pattern.matches(reading)))
}
