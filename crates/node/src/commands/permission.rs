//! Whether a connection's user may run a command.

use std::fmt::Display;

use tollgate_protocol::{Args, ErrorCode, ErrorReply, Quoted};

use super::spec::{Command, Flags};
use super::state::ConnectionState;
use crate::access::User;

/// Checks the login, the role that the command's row names, and the request's keys.
#[inline]
pub(super) fn check_permission(
    state: &ConnectionState,
    command: &Command,
    args: Args,
) -> Result<(), ErrorReply> {
    let Some(user) = state.user() else {
        if command.flags.has(Flags::NO_AUTH) {
            return Ok(());
        }
        let detail = "Authentication required.";
        return Err(ErrorReply::new(ErrorCode::NoAuth, detail));
    };
    if user.role < command.role {
        let need = format_args!("the role {}", command.role.name());
        return Err(refuse_command(user, command.name, need));
    }
    if user.has_every_key() {
        return Ok(());
    }
    check_keys(user, command, args)
}

fn check_keys(user: &User, command: &Command, args: Args) -> Result<(), ErrorReply> {
    // A command that only reads every key leaves other users' keys out of its reply.
    if command.flags.has(Flags::EVERY_KEY) && command.flags.has(Flags::WRITE) {
        return Err(refuse_command(user, command.name, "access to every key"));
    }
    for key in command.keys_in(args) {
        if !user.has_key(key) {
            let name = &user.name;
            let key = Quoted(key);
            let detail = format_args!("User {name} has no permissions to access the {key} key");
            return Err(ErrorReply::new(ErrorCode::NoPerm, detail));
        }
    }
    Ok(())
}

/// It starts with Redis's words.
pub(super) fn refuse_command(user: &User, command: &str, need: impl Display) -> ErrorReply {
    let name = &user.name;
    let detail = format_args!(
        "User {name} has no permissions to run the '{command}' command, which needs {need}"
    );
    ErrorReply::new(ErrorCode::NoPerm, detail)
}
