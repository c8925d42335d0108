//! Reads the lines of an access log, and finds the format of each.
//!
//! [`container`] takes off what Kubernetes or Docker put round a line. Every format but the combined
//! one is then split into a [`record`] of named fields, and a [`schema`] says what the names mean.

mod address;
mod cloudfront;
mod combined;
mod container;
mod entry;
mod json;
mod positional;
mod record;
mod schema;
mod schemas;
mod template;
mod text;
mod timestamp;

use memchr::memchr;

pub(crate) use self::address::{Client, address_for_name};
use self::cloudfront::CloudFront;
use self::container::{Unwrapped, Unwrapper};
pub(crate) use self::entry::{Entry, Format};
pub use self::template::{Template, TemplateError};
use self::timestamp::TimeParser;

/// The longest line, also when it is put together from a container's parts.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 10;

/// What a line of the log is.
pub(crate) enum Line {
    Request(Entry),
    /// A blank line, a format's header, or a part of a line that goes on.
    Nothing,
    Unreadable,
}

pub(crate) struct Parser {
    unwrapper: Unwrapper,
    formats: Formats,
}

impl Parser {
    /// With a template, no other format is tried.
    pub(crate) fn new(template: Option<Template>) -> Parser {
        Parser {
            unwrapper: Unwrapper::new(MAX_LINE_BYTES),
            formats: Formats {
                template,
                cloudfront: CloudFront::default(),
                times: TimeParser::default(),
            },
        }
    }

    pub(crate) fn parse(&mut self, line: &[u8]) -> Line {
        // Servers escape a CR, so one that is left has joined several lines.
        if memchr(b'\r', line).is_some() {
            return Line::Unreadable;
        }
        match self.unwrapper.unwrap(line) {
            Unwrapped::Whole(text) => self.formats.parse(text.trim_ascii()),
            Unwrapped::AfterTimestamp { with, without } => match self.formats.parse(without) {
                // The timestamp may be the format's own first field.
                Line::Unreadable => self.formats.parse(with),
                line => line,
            },
            Unwrapped::Partial => Line::Nothing,
            Unwrapped::TooLong => Line::Unreadable,
        }
    }

    /// Whether the log has stopped in the middle of a container's line.
    pub(crate) fn has_partial_line(&self) -> bool {
        self.unwrapper.has_partial_line()
    }
}

struct Formats {
    template: Option<Template>,
    cloudfront: CloudFront,
    times: TimeParser,
}

impl Formats {
    fn parse(&mut self, line: &[u8]) -> Line {
        if line.is_empty() || self.cloudfront.read_header(line) {
            return Line::Nothing;
        }
        match self.parse_request(line) {
            Some(entry) => Line::Request(entry),
            None => Line::Unreadable,
        }
    }

    fn parse_request(&mut self, line: &[u8]) -> Option<Entry> {
        let times = &mut self.times;
        if let Some(template) = &self.template {
            return template.parse_line(line, times);
        }
        if line.starts_with(b"{") {
            return json::parse(line, times);
        }
        combined::parse(line, times)
            .or_else(|| positional::parse_alb(line, times))
            .or_else(|| positional::parse_envoy(line, times))
            .or_else(|| positional::parse_haproxy(line, times))
            .or_else(|| self.cloudfront.parse(line, times))
    }
}
