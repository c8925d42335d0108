//! Patterns for paths, hosts and methods.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

const MAX_SEGMENTS: usize = 64;

#[derive(Clone, Debug)]
pub(crate) enum Segment {
    /// In lower case.
    Literal(Vec<u8>),
    /// `{name}`, or `*` with an empty name.
    Any(String),
}

#[derive(Clone, Debug)]
pub(crate) struct PathPattern {
    pub(crate) segments: Vec<Segment>,
    /// Whether it ends in `**`.
    pub(crate) open: bool,
}

impl PathPattern {
    pub(crate) const EVERYTHING: PathPattern = PathPattern {
        segments: Vec::new(),
        open: true,
    };

    pub(crate) fn parse(text: &str) -> Result<PathPattern, &'static str> {
        if !text.starts_with('/') || text.contains(['?', '#']) {
            return Err("a path starts with / and has no query");
        }
        let mut parts: Vec<_> = text.split('/').filter(|part| !part.is_empty()).collect();
        let open = parts.pop_if(|part| *part == "**").is_some();
        if parts.len() > MAX_SEGMENTS {
            return Err("a path has at most 64 segments");
        }
        let segment = |part: &str| match part
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
        {
            Some(name) if is_word(name) => Ok(Segment::Any(name.into())),
            _ if part == "*" => Ok(Segment::Any(String::new())),
            _ if part.contains(['*', '{', '}']) => {
                Err("* and {name} stand for one whole segment, and ** for all at the end")
            }
            _ if part.starts_with(':') => Err("a path's parameter is written {name}"),
            _ if part == "." || part == ".." => Err("a path has no . or .. segments"),
            _ => Ok(Segment::Literal(
                percent_decode_str(part)
                    .map(|byte| byte.to_ascii_lowercase())
                    .collect(),
            )),
        };
        Ok(PathPattern {
            segments: parts.into_iter().map(segment).collect::<Result<_, _>>()?,
            open,
        })
    }

    pub(crate) fn matches(&self, path: &[Cow<[u8]>]) -> bool {
        let fits = |(segment, part): (&Segment, &Cow<[u8]>)| match segment {
            Segment::Literal(literal) => literal.eq_ignore_ascii_case(part),
            Segment::Any(_) => true,
        };
        (path.len() == self.segments.len() || (self.open && path.len() > self.segments.len()))
            && self.segments.iter().zip(path).all(fits)
    }

    /// Which segment is the parameter `name`.
    pub(crate) fn position_of(&self, name: &str) -> Option<usize> {
        self.segments
            .iter()
            .position(|segment| matches!(segment, Segment::Any(its_name) if its_name == name))
    }
}

pub(crate) fn is_word(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// A host in lower case, without its port or final dot.
pub(crate) fn plain_host(host: &[u8]) -> Vec<u8> {
    let mut host = match host
        .iter()
        .position(|byte| *byte == b']')
        .filter(|_| host.starts_with(b"["))
    {
        Some(end) => host[..=end].to_ascii_lowercase(),
        None => host
            .split(|byte| *byte == b':')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase(),
    };
    while host.pop_if(|byte| *byte == b'.').is_some() {}
    host
}

/// A host, or `.example.com` for `*.example.com`.
pub(crate) fn parse_host(text: &str) -> Result<Vec<u8>, &'static str> {
    let host = plain_host(
        text.strip_prefix('*')
            .filter(|rest| rest.starts_with('.'))
            .unwrap_or(text)
            .as_bytes(),
    );
    if host.is_empty()
        || text.contains('/')
        || !host
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(byte))
    {
        return Err("expected a host, such as api.example.com or *.example.com");
    }
    Ok(host)
}

/// Methods in upper case; none means all.
#[derive(Clone, Debug, Default)]
pub(crate) struct Methods(pub(crate) Vec<String>);

impl Methods {
    pub(crate) fn parse_one(text: &str) -> Result<String, &'static str> {
        is_word(text)
            .then(|| text.to_ascii_uppercase())
            .ok_or("expected one method, such as POST")
    }

    pub(crate) fn contain(&self, method: &[u8]) -> bool {
        let is = |name: &str| method.eq_ignore_ascii_case(name.as_bytes());
        self.0.is_empty()
            || self
                .0
                .iter()
                .any(|name| is(name) || (name == "GET" && is("HEAD")))
    }
}
