//! Keywords among a command's arguments.

use tollgate_protocol::{ErrorReply, Quoted};

/// Whether an argument is this keyword, in any letter case.
#[inline]
pub(super) fn is_keyword(arg: &[u8], keyword: &str) -> bool {
    arg.eq_ignore_ascii_case(keyword.as_bytes())
}

/// The error for an argument that is not what `expected` describes.
pub(super) fn syntax_error(arg: &[u8], expected: &str) -> ErrorReply {
    let arg = Quoted(arg);
    ErrorReply::generic(format_args!("syntax error: expected {expected}, not {arg}"))
}
