//! CloudFront's standard log: fields between tabs, named by a `#Fields:` line.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::entry::{Entry, Format};
use super::record::Record;
use super::schemas::CLOUDFRONT;
use super::timestamp::TimeParser;

/// The usual fields, as far as the last that is read, for a log that has lost its header to `grep`.
const DEFAULT_FIELDS: &str = "date time x-edge-location sc-bytes c-ip cs-method cs(Host) \
    cs-uri-stem sc-status cs(Referer) cs(User-Agent) cs-uri-query cs(Cookie) x-edge-result-type \
    x-edge-request-id x-host-header cs-protocol cs-bytes time-taken x-forwarded-for";

pub(super) struct CloudFront {
    names: String,
}

impl Default for CloudFront {
    fn default() -> CloudFront {
        CloudFront {
            names: DEFAULT_FIELDS.to_owned(),
        }
    }
}

impl CloudFront {
    /// Says whether a line is a header. Logs that have been joined have several.
    pub(super) fn read_header(&mut self, line: &[u8]) -> bool {
        if let Some(names) = line.strip_prefix(b"#Fields:") {
            self.names = String::from_utf8_lossy(names).into_owned();
            return true;
        }
        line.starts_with(b"#Version:")
    }

    pub(super) fn parse(&self, line: &[u8], times: &mut TimeParser) -> Option<Entry> {
        let mut record = Record::default();
        let values = line.split(|byte| *byte == b'\t');
        for (name, value) in self.names.split_ascii_whitespace().zip(values) {
            record.push(name, value);
        }
        CLOUDFRONT.read(&decode_fields(&record), Format::CloudFront, times)
    }
}

/// CloudFront escapes every field, so a path's own `%20` is logged as `%2520`.
pub(super) fn decode_fields<'a>(record: &'a Record) -> Record<'a> {
    let mut decoded = Record::default();
    for field in record.fields() {
        // The field for cookies is there, and empty, even if they are not logged.
        if field.name == "cs(Cookie)" && field.value.is_empty() {
            continue;
        }
        decoded.push(&*field.name, Cow::from(percent_decode(&field.value)));
    }
    decoded
}
