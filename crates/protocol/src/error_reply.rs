//! An error reply, as a node builds it.

use std::fmt::{self, Display};

use tollgate_core::InvalidLimit;

use crate::error_code::ErrorCode;
use crate::framing::ProtocolError;
use crate::grammar::GrammarError;

/// An error reply: a code for programs, and a detail for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ErrorReply {
    code: ErrorCode,
    detail: String,
}

impl ErrorReply {
    /// An error with this code. The detail may be empty.
    #[cold]
    pub fn new(code: ErrorCode, detail: impl Display) -> ErrorReply {
        ErrorReply {
            code,
            detail: detail.to_string(),
        }
    }

    /// An error with the code `ERR`.
    pub fn generic(detail: impl Display) -> ErrorReply {
        ErrorReply::new(ErrorCode::Generic, detail)
    }
}

impl Display for ErrorReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.detail.is_empty() {
            write!(f, "{}", self.code)
        } else {
            write!(f, "{} {}", self.code, self.detail)
        }
    }
}

impl From<InvalidLimit> for ErrorReply {
    fn from(error: InvalidLimit) -> ErrorReply {
        if error == InvalidLimit::TooManyCounters {
            ErrorReply::new(ErrorCode::TooManyCounters, "")
        } else if error == InvalidLimit::WrongType {
            ErrorReply::new(ErrorCode::WrongType, error)
        } else {
            ErrorReply::generic(error)
        }
    }
}

impl From<GrammarError<'_>> for ErrorReply {
    fn from(error: GrammarError) -> ErrorReply {
        ErrorReply::generic(error)
    }
}

impl From<ProtocolError> for ErrorReply {
    fn from(error: ProtocolError) -> ErrorReply {
        ErrorReply::generic(format_args!("Protocol error: {error}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_its_code_and_then_any_detail() {
        let moved = ErrorReply::new(ErrorCode::Moved, "7 a:1");
        assert_eq!(moved.to_string(), "MOVED 7 a:1");
        let full = ErrorReply::from(InvalidLimit::TooManyCounters);
        assert_eq!(
            full.to_string(),
            "ERR too many counters: a key holds at most 1024"
        );
    }
}
