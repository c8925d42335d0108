//! The errors that other crates see.

use std::time::SystemTime;

use http::StatusCode;

use crate::plural::plural;

/// How much of a bad value an error message quotes.
const MAX_QUOTED_CHARS: usize = 80;

/// An error in a rules file.
///
/// ```
/// # use tollgate_rules::RuleSet as Rules;
/// let error = Rules::parse("\nrules = 1").err().unwrap();
/// assert_eq!((error.line, error.column), (2, 9));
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

impl RulesError {
    /// An error in what the rules service sent, which has no lines.
    pub(crate) fn unplaced(cause: String) -> RulesError {
        RulesError {
            line: 1,
            column: 1,
            cause,
        }
    }
}

/// Why a request is refused with no call to the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    /// A rule counts by address, and the request's address is not known.
    #[error("a rule counts by address, but the request's peer address is not known")]
    UnknownAddress,
    /// The path would take too long to read in every way that a backend might.
    #[error("a path with escapes or dot segments may have 256 segments and 16 KiB at most")]
    LongPath,
    /// The request matches a `[[deny]]` entry.
    #[error("this request is not allowed")]
    Forbidden,
    /// The rules service has blocked the request's client, account or address.
    #[error("this client is blocked")]
    Blocked {
        /// When the block ends, if it does.
        until: Option<SystemTime>,
    },
    /// A rule reads the body, which is larger than `max_body`.
    #[error("the body of this request may have {} at most", plural(*max_bytes as u64, "byte"))]
    LargeBody {
        /// The value of `max_body`.
        max_bytes: usize,
    },
    /// A rule reads the body, which is compressed or in a character set that hides its fields.
    #[error("the body of this request must be in UTF-8, with no compression or other encoding")]
    EncodedBody,
    /// A rule reads the body, and backends could find too many different values in it.
    #[error("the body of this request repeats a field too often, or is a malformed multipart form")]
    AmbiguousBody,
}

impl PlanError {
    /// The status of the response.
    pub fn status(self) -> StatusCode {
        match self {
            PlanError::UnknownAddress => StatusCode::INTERNAL_SERVER_ERROR,
            PlanError::LongPath => StatusCode::URI_TOO_LONG,
            PlanError::Forbidden | PlanError::Blocked { until: None } => StatusCode::FORBIDDEN,
            PlanError::Blocked { until: Some(_) } => StatusCode::TOO_MANY_REQUESTS,
            PlanError::LargeBody { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            PlanError::EncodedBody => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            PlanError::AmbiguousBody => StatusCode::BAD_REQUEST,
        }
    }
}

/// Why a client cannot be given a tier and an account.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AssignmentError {
    /// The rules have no tier with this name.
    #[error("the tier {:?} is neither the default nor in any rule", excerpt(.0))]
    UnknownTier(String),
    /// The account's name is not valid.
    #[error(transparent)]
    InvalidAccount(#[from] InvalidName),
}

/// Text that cannot name a rule, a tier or an account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a name must have 1 to 64 bytes, and no control characters")]
pub struct InvalidName;

/// Text that names no [`OnFailure`](crate::OnFailure) policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected open, closed or local")]
pub struct UnknownPolicy;

/// The start of a value, for an error message to quote.
pub(crate) fn excerpt(value: &str) -> String {
    value.chars().take(MAX_QUOTED_CHARS).collect()
}
