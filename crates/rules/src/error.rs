//! Faults in a rules file, and in requests.

use std::fmt::Display;

use toml::Spanned;

/// A fault in a rules file.
///
/// ```
/// # use tollgate_rules::RuleSet as Rules;
/// let fault = Rules::parse("\nrules = 1").err().unwrap();
/// assert_eq!((fault.line, fault.column), (2, 9));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {cause}")]
#[non_exhaustive]
pub struct RulesError {
    /// Its line, from 1.
    pub line: usize,
    /// Its column, in characters from 1.
    pub column: usize,
    /// What is wrong.
    pub cause: String,
}

/// Why a request cannot be decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    /// A rule counts by address, and the request's is not known.
    #[error("a rule counts by address, but the request's peer address is not known")]
    UnknownAddress,
    /// Its path would take too long to read in every way that a backend might.
    #[error("a path with escapes or dot segments may have 256 segments and 16 KiB at most")]
    LongPath,
}

/// A fault, at a byte of the file.
pub(crate) struct Fault {
    pub(crate) offset: usize,
    pub(crate) cause: String,
}

pub(crate) type Checked<T> = Result<T, Fault>;

/// The message alone: toml's own report quotes the line, which may hold a client's key.
impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Fault {
        Fault {
            offset: error.span().map_or(0, |span| span.start),
            cause: error.message().into(),
        }
    }
}

impl Fault {
    pub(crate) fn at<T>(value: &Spanned<T>, cause: impl Display) -> Fault {
        Fault {
            offset: value.span().start,
            cause: cause.to_string(),
        }
    }

    pub(crate) fn locate(self, text: &str) -> RulesError {
        let before = &text[..text.floor_char_boundary(self.offset)];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        let cause = self.cause.trim().replace(char::is_control, " ");
        RulesError {
            line: before.matches('\n').count() + 1,
            column,
            cause,
        }
    }
}

/// Reads a text value, and blames it by name for a fault.
pub(crate) fn read<T, E: Display>(
    text: &Spanned<String>,
    parse: impl FnOnce(&str) -> Result<T, E>,
) -> Checked<T> {
    let shown = || text.get_ref().chars().take(80).collect::<String>();
    parse(text.get_ref().trim())
        .map_err(|cause| Fault::at(text, format_args!("{:?}: {cause}", shown())))
}

/// Reads each of a list's values.
pub(crate) fn read_all<T, E: Display>(
    texts: &[Spanned<String>],
    parse: impl Fn(&str) -> Result<T, E>,
) -> Checked<Vec<T>> {
    texts.iter().map(|text| read(text, &parse)).collect()
}
