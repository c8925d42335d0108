//! Path patterns, such as `/users/{id}/**`.

use percent_encoding::percent_decode_str;

use crate::name::is_word;
use crate::path::Segment;

const MAX_SEGMENTS: usize = 64;

#[derive(Clone, Debug)]
pub(crate) enum SegmentPattern {
    /// Decoded, and in lower case.
    Literal(Vec<u8>),
    /// `*`, which matches any one segment.
    Wildcard,
    /// `{name}`, which matches any one segment and names it.
    Parameter(String),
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
        if text.contains(['*', '{', '}']) {
            return Err("* and {name} stand for one whole segment, and ** for all at the end");
        }
        if text.starts_with(':') {
            return Err("a path's parameter is written {name}");
        }
        if text == "." || text == ".." {
            return Err("a path has no . or .. segments");
        }
        let lower_case = percent_decode_str(text).map(|byte| byte.to_ascii_lowercase());
        Ok(SegmentPattern::Literal(lower_case.collect()))
    }

    fn matches(&self, segment: &[u8]) -> bool {
        match self {
            SegmentPattern::Literal(literal) => literal.eq_ignore_ascii_case(segment),
            SegmentPattern::Wildcard | SegmentPattern::Parameter(_) => true,
        }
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

    /// The index of the segment `{name}`.
    pub(crate) fn parameter_index(&self, name: &str) -> Option<usize> {
        self.segments.iter().position(
            |segment| matches!(segment, SegmentPattern::Parameter(parameter) if parameter == name),
        )
    }
}
