//! A denial's body as the rules file words it, with its placeholders.

use std::sync::Arc;

use http::HeaderValue;
use serde::de::IgnoredAny;

const PLACEHOLDERS: [(&str, Piece); 3] = [
    ("{retry_after}", Piece::RetryAfter),
    ("{limit}", Piece::Limit),
    ("{rule}", Piece::Rule),
];

/// The body of a rule's denials.
#[derive(Clone, Debug)]
pub struct DenialBody {
    template: Template,
    content_type: HeaderValue,
    syntax: Syntax,
}

/// What fills the placeholders of a [`DenialBody`].
#[derive(Clone, Copy, Debug)]
pub struct DenialValues<'a> {
    /// Seconds, or `None` if waiting cannot help.
    pub retry_after: Option<u64>,
    /// The capacity of the limit that denied.
    pub limit: u64,
    /// The name of its rule.
    pub rule: &'a str,
}

impl DenialBody {
    /// With no content type, the body is JSON if it reads as JSON, and otherwise plain text.
    pub(crate) fn new(template: Template, content_type: Option<HeaderValue>) -> DenialBody {
        let content_type = content_type.unwrap_or_else(|| template.own_content_type.clone());
        DenialBody {
            template,
            syntax: Syntax::of(&content_type),
            content_type,
        }
    }

    /// The value of `Content-Type`.
    pub fn content_type(&self) -> &HeaderValue {
        &self.content_type
    }

    /// The body. Each value is escaped, so that it is only text in the content type.
    pub fn render(&self, values: DenialValues) -> String {
        render(&self.template.pieces, values, self.syntax)
    }
}

/// The `body` setting. A clone shares its text.
#[derive(Clone, Debug)]
pub(crate) struct Template {
    pieces: Arc<[Piece]>,
    own_content_type: HeaderValue,
}

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    RetryAfter,
    Limit,
    Rule,
}

impl Template {
    pub(crate) fn parse(mut text: &str) -> Template {
        let mut pieces = Vec::new();
        while let Some((before, placeholder, after)) = split_at_placeholder(text) {
            pieces.push(Piece::Text(before.to_owned()));
            pieces.push(placeholder);
            text = after;
        }
        pieces.push(Piece::Text(text.to_owned()));
        Template {
            own_content_type: guess_content_type(&pieces),
            pieces: pieces.into(),
        }
    }
}

fn split_at_placeholder(text: &str) -> Option<(&str, Piece, &str)> {
    for (start, _) in text.match_indices('{') {
        for (name, piece) in PLACEHOLDERS {
            if let Some(after) = text[start..].strip_prefix(name) {
                return Some((&text[..start], piece, after));
            }
        }
    }
    None
}

fn guess_content_type(pieces: &[Piece]) -> HeaderValue {
    let values = DenialValues {
        retry_after: Some(1),
        limit: 1,
        rule: "rule",
    };
    let sample = render(pieces, values, Syntax::Json);
    if sample.trim_start().starts_with(['{', '['])
        && serde_json::from_str::<IgnoredAny>(&sample).is_ok()
    {
        HeaderValue::from_static("application/json")
    } else {
        HeaderValue::from_static("text/plain; charset=utf-8")
    }
}

fn render(pieces: &[Piece], values: DenialValues, syntax: Syntax) -> String {
    let mut body = String::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => body += text,
            Piece::RetryAfter => match values.retry_after {
                Some(seconds) => body += &seconds.to_string(),
                None => body += syntax.never(),
            },
            Piece::Limit => body += &values.limit.to_string(),
            Piece::Rule => body += &syntax.escape(values.rule),
        }
    }
    body
}

/// How a content type spells text.
#[derive(Clone, Copy, Debug)]
enum Syntax {
    Json,
    /// HTML or XML.
    Markup,
    Plain,
}

impl Syntax {
    fn of(content_type: &HeaderValue) -> Syntax {
        let text = content_type.to_str().unwrap_or_default();
        let media_type = text.split(';').next().unwrap_or_default();
        let media_type = media_type.trim().to_ascii_lowercase();
        if media_type.contains("json") {
            Syntax::Json
        } else if media_type.ends_with("html") || media_type.ends_with("xml") {
            Syntax::Markup
        } else {
            Syntax::Plain
        }
    }

    /// `{retry_after}`, when waiting cannot help.
    fn never(self) -> &'static str {
        match self {
            Syntax::Json => "null",
            Syntax::Markup | Syntax::Plain => "never",
        }
    }

    fn escape(self, text: &str) -> String {
        match self {
            Syntax::Json => {
                let quoted = serde_json::Value::from(text).to_string();
                quoted[1..quoted.len() - 1].to_owned()
            }
            Syntax::Markup => text
                .replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
                .replace('"', "&quot;")
                .replace('\'', "&#39;"),
            Syntax::Plain => text.to_owned(),
        }
    }
}
