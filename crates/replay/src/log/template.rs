//! A format that the user describes with an nginx `log_format` string.

mod directive;

use std::str::FromStr;

use super::entry::{Entry, Format};
use super::record::Record;
use super::schemas::NGINX;
use super::text::unescape;
use super::timestamp::TimeParser;

/// Variables that start with a slash, so they can follow another directly, as in `$host$uri`.
const PATH_VARIABLES: [&str; 3] = ["request_uri", "uri", "document_uri"];

/// Why a `log_format` cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TemplateError {
    /// A string of the directive does not end.
    #[error("a quote is not closed")]
    UnclosedQuote,
    /// It lacks something that every request must have.
    #[error("it needs {0}; in a shell, put it in single quotes")]
    Missing(&'static str),
    /// Two variables touch.
    #[error("nothing separates ${0} from ${1}: write one variable of any name in place of both")]
    Adjacent(String, String),
}

/// An nginx `log_format`: its string, or the whole directive as it is in nginx.conf.
#[derive(Clone, Debug)]
pub struct Template {
    prefix: String,
    variables: Vec<Variable>,
}

#[derive(Clone, Debug)]
struct Variable {
    name: String,
    /// The text between it and the next variable.
    suffix: String,
}

impl FromStr for Template {
    type Err = TemplateError;

    fn from_str(pasted: &str) -> Result<Template, TemplateError> {
        let text = directive::format_string(pasted).ok_or(TemplateError::UnclosedQuote)?;
        let text = text
            .replace("$uri$is_args$args", "$request_uri")
            .replace("$uri$is_args$query_string", "$request_uri");
        let template = split_variables(text.trim());
        template.check_variables()?;
        template.check_separators()?;
        Ok(template)
    }
}

impl Template {
    pub(super) fn parse_line(&self, line: &[u8], times: &mut TimeParser) -> Option<Entry> {
        let mut rest = line.strip_prefix(self.prefix.as_bytes())?;
        let mut record = Record::default();
        for (index, variable) in self.variables.iter().enumerate() {
            let is_last = index + 1 == self.variables.len();
            let end = match variable.suffix.as_str() {
                "" if is_last => rest.len(),
                "" => variable.find_end(rest, b"/")?,
                suffix => variable.find_end(rest, suffix.as_bytes())?,
            };
            record.push(&variable.name, unescape(&rest[..end]));
            rest = &rest[end + variable.suffix.len()..];
        }
        NGINX.read(&record, Format::Template, times)
    }

    fn check_variables(&self) -> Result<(), TemplateError> {
        let has = |names: &[&str]| {
            let mut variables = self.variables.iter();
            variables.any(|variable| names.contains(&variable.name.as_str()))
        };
        if !has(NGINX.end) {
            return Err(TemplateError::Missing(
                "$time_local, $time_iso8601 or $msec",
            ));
        }
        let has_target = has(NGINX.target) || has(NGINX.path);
        if !(has(NGINX.request_line) || has(NGINX.method) && has_target) {
            let needed = "$request, or $request_method and $request_uri";
            return Err(TemplateError::Missing(needed));
        }
        if !has(NGINX.client) && !has(NGINX.forwarded_for) {
            return Err(TemplateError::Missing(
                "$remote_addr or $http_x_forwarded_for",
            ));
        }
        Ok(())
    }

    fn check_separators(&self) -> Result<(), TemplateError> {
        for [left, right] in self.variables.array_windows() {
            if left.suffix.is_empty() && !PATH_VARIABLES.contains(&right.name.as_str()) {
                let error = TemplateError::Adjacent(left.name.clone(), right.name.clone());
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Variable {
    /// Where the value at the start of `text` ends.
    fn find_end(&self, text: &[u8], suffix: &[u8]) -> Option<usize> {
        let mut own_spaces = match self.name.as_str() {
            "request" if suffix == b" " => 2,
            "time_local" if suffix == b" " => 1,
            _ => 0,
        };
        let mut index = 0;
        loop {
            match text.get(index..)? {
                [b' ', ..] if own_spaces > 0 => {
                    own_spaces -= 1;
                    index += 1;
                }
                // Lists, such as `$http_x_forwarded_for` and `$upstream_addr`, have spaces too.
                [b' ', b':', b' ', ..] if suffix == b" " => index += 3,
                rest if rest.starts_with(suffix) => return Some(index),
                [b',', b' ', ..] if suffix == b" " => index += 2,
                [b'\\', ..] => index += 2,
                _ => index += 1,
            }
        }
    }
}

/// Splits text at each `$name` and `${name}`.
fn split_variables(text: &str) -> Template {
    let mut pieces = text.split('$');
    let prefix = pieces.next().unwrap_or_default().to_owned();
    let mut variables = Vec::new();
    for piece in pieces {
        let in_braces = piece
            .strip_prefix('{')
            .and_then(|rest| rest.split_once('}'));
        let (name, suffix) = in_braces.unwrap_or_else(|| {
            let name_end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            piece.split_at(name_end.unwrap_or(piece.len()))
        });
        variables.push(Variable {
            name: name.to_ascii_lowercase(),
            suffix: suffix.to_owned(),
        });
    }
    Template { prefix, variables }
}
