//! Finds the costs in a response's body as it passes, in bounded memory.
//!
//! The body is decompressed if need be. [`events`] then takes an event stream apart, and [`json`]
//! reads each document.

mod events;
mod json;

use std::io::{self, Write};

use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, RANGE};
use http::{HeaderMap, HeaderValue};
use tollgate_rules::JsonPath;

use self::events::EventScan;
use self::json::JsonScan;

/// What a source of a cost was found to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    Missing,
    Unreadable,
    Cost(u64),
}

impl Reading {
    pub(crate) fn of_text(text: &[u8]) -> Reading {
        tollgate_rules::parse_cost(text).map_or(Reading::Unreadable, Reading::Cost)
    }
}

/// Keeps a caller from asking for a response that cannot be scanned: one in an unknown encoding, or
/// a part that leaves the cost out.
pub(crate) fn ask_for_readable_body(request_headers: &mut HeaderMap) {
    request_headers.remove(RANGE);
    if !request_headers.contains_key(ACCEPT_ENCODING) {
        return;
    }
    let values = request_headers.get_all(ACCEPT_ENCODING).iter();
    let mut codings = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let coding = if codings.any(accepts_gzip) {
        "gzip"
    } else {
        "identity"
    };
    request_headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(coding));
}

/// `coding` is like `gzip` or `gzip;q=0.5`.
fn accepts_gzip(coding: &str) -> bool {
    let (name, weight) = coding.split_once(';').unwrap_or((coding, "q=1"));
    let weight = weight.rsplit('=').next().unwrap_or_default();
    name.trim().eq_ignore_ascii_case("gzip") && weight.trim().parse().is_ok_and(|q: f32| q > 0.0)
}

/// Scans a body as it was sent.
pub(crate) struct BodyScan {
    decoder: Decoder,
    /// The encoding is unknown or damaged, so no more is read.
    is_undecodable: bool,
}

enum Decoder {
    Identity(TextScan),
    Gzip(MultiGzDecoder<TextScan>),
    Deflate(ZlibDecoder<TextScan>),
}

impl BodyScan {
    pub(crate) fn new(paths: Vec<JsonPath>, response_headers: &HeaderMap) -> BodyScan {
        let text = TextScan {
            json: JsonScan::new(paths),
            framing: framing_of(response_headers),
            bom_left: BOM,
        };
        let coding = lowercase_value(response_headers.get(CONTENT_ENCODING));
        let (decoder, is_undecodable) = match coding.trim() {
            "" | "identity" => (Decoder::Identity(text), false),
            "gzip" | "x-gzip" => (Decoder::Gzip(MultiGzDecoder::new(text)), false),
            "deflate" => (Decoder::Deflate(ZlibDecoder::new(text)), false),
            _ => (Decoder::Identity(text), true),
        };
        BodyScan {
            decoder,
            is_undecodable,
        }
    }

    pub(crate) fn feed(&mut self, bytes: &[u8]) {
        if self.is_undecodable {
            return;
        }
        let writer: &mut dyn Write = match &mut self.decoder {
            Decoder::Identity(text) => text,
            Decoder::Gzip(decoder) => decoder,
            Decoder::Deflate(decoder) => decoder,
        };
        let written = writer.write_all(bytes);
        self.is_undecodable = written.and(writer.flush()).is_err();
    }

    /// The last value at a path.
    pub(crate) fn reading(&self, path: &JsonPath) -> Reading {
        match self.text().json.reading(path) {
            Reading::Missing if self.is_undecodable => Reading::Unreadable,
            reading => reading,
        }
    }

    /// Whether later documents may replace the values that have been found.
    pub(crate) fn is_stream(&self) -> bool {
        !matches!(self.text().framing, Framing::Document)
    }

    /// Whether an event stream has said `[DONE]`.
    pub(crate) fn is_done(&self) -> bool {
        matches!(&self.text().framing, Framing::Events(events) if events.is_done())
    }

    fn text(&self) -> &TextScan {
        match &self.decoder {
            Decoder::Identity(text) => text,
            Decoder::Gzip(decoder) => decoder.get_ref(),
            Decoder::Deflate(decoder) => decoder.get_ref(),
        }
    }
}

const BOM: &[u8] = b"\xEF\xBB\xBF";

/// Scans a body that is not compressed.
struct TextScan {
    json: JsonScan,
    framing: Framing,
    /// What may yet come of a byte order mark.
    bom_left: &'static [u8],
}

enum Framing {
    Document,
    /// One document after another, as in NDJSON.
    Sequence,
    Events(EventScan),
}

impl Write for TextScan {
    fn write(&mut self, all: &[u8]) -> io::Result<usize> {
        let mut bytes = all;
        while !self.bom_left.is_empty() && !bytes.is_empty() {
            if bytes[0] == self.bom_left[0] {
                bytes = &bytes[1..];
                self.bom_left = &self.bom_left[1..];
            } else {
                self.bom_left = &[];
            }
        }
        match &mut self.framing {
            Framing::Document | Framing::Sequence => self.json.feed(bytes),
            Framing::Events(events) => events.feed(bytes, &mut self.json),
        }
        Ok(all.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Backends often send JSON as `text/plain`, so any other type is tried as a document.
fn framing_of(headers: &HeaderMap) -> Framing {
    let content_type = lowercase_value(headers.get(CONTENT_TYPE));
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let sequence_words = ["ndjson", "jsonl", "json-seq", "stream"];
    if media_type == "text/event-stream" {
        Framing::Events(EventScan::default())
    } else if sequence_words.iter().any(|word| media_type.contains(word)) {
        Framing::Sequence
    } else {
        Framing::Document
    }
}

fn lowercase_value(value: Option<&HeaderValue>) -> String {
    let bytes = value.map(HeaderValue::as_bytes).unwrap_or_default();
    String::from_utf8_lossy(bytes).to_ascii_lowercase()
}
