//! `EVAL`, `EVALSHA` and `SCRIPT`, which only say what to use instead.

use tollgate_protocol::{Args, ErrorReply};

use super::call::{Call, CommandResult};

/// The code is not `NOSCRIPT`, which would make a client load its script and try again.
pub(super) fn refuse(_: &mut Call, _: Args) -> CommandResult {
    Err(ErrorReply::generic(
        "Tollgate has no Lua scripts: RL.HIT checks and counts in one atomic step. \
         See RL.HELP, and docs/languages.md in the manual",
    ))
}
