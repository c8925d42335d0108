//! Takes one request through the checks, and then runs it or queues it in the transaction.

use tollgate_protocol::{Args, ErrorReply};

use super::call::{Call, CommandResult, NextStep};
use super::execute::{execute, resolve};
use super::forwarding::forward_command;
use super::keyword::is_keyword;
use super::permission::check_permission;
use super::routing::{Routing, route_command};
use super::spec::{Command, Flags};
use super::table::COMMANDS;

/// Handles a request, whose bytes are `raw`. A decision may stay in the batch until it is flushed.
#[inline]
pub(crate) fn dispatch(call: &mut Call, args: Args, raw: &[u8]) {
    let command = match check_request(call, args, raw) {
        Ok(Some(command)) => command,
        Ok(None) => return,
        Err(error) => return reject(call, args, &error),
    };
    if call.state.transaction.is_some() && !command.flags.has(Flags::UNQUEUED) {
        if let Err(error) = queue(call, command, args, raw) {
            reject(call, args, &error);
        }
    } else if let Err(error) = execute(call, COMMANDS, command, args) {
        call.reply_error(&error);
    }
}

/// Checks a request's name, arity, permission and route. Returns its command, if it runs here now.
#[inline]
fn check_request(
    call: &mut Call,
    args: Args,
    raw: &[u8],
) -> Result<Option<&'static Command>, ErrorReply> {
    let command = resolve(COMMANDS, args)?;
    check_permission(call.state, command, args)?;
    let routing = match call.forwarder {
        Some(_) => forward_command(call, COMMANDS, command, args, raw)?,
        None => route_command(call, command, args)?,
    };
    match routing {
        Routing::RunHere => Ok(Some(command)),
        Routing::Held | Routing::NotHere => Ok(None),
    }
}

/// Adds a request to the open transaction.
fn queue(call: &mut Call, command: &Command, args: Args, raw: &[u8]) -> CommandResult {
    if command.flags.has(Flags::NO_MULTI) {
        return Err(ErrorReply::generic(
            "Command not allowed inside a transaction",
        ));
    }
    let transaction = call.state.transaction.as_mut().expect("one is open");
    transaction.push(&call.node.store, raw, command.keys_in(args))?;
    transaction.locks_every_shard |= command.flags.has(Flags::EVERY_KEY);
    call.out.simple("QUEUED");
    Ok(())
}

/// Answers a request that can neither run nor be queued, and aborts any open transaction.
fn reject(call: &mut Call, args: Args, error: &ErrorReply) {
    // A web page can make a browser send commands in the body of an HTTP request.
    if is_keyword(&args[0], "POST") || is_keyword(&args[0], "Host:") {
        let peer = call.client.peer_address;
        tracing::debug!(%peer, "closing a connection that speaks HTTP");
        call.next = NextStep::Close;
        return;
    }
    if let Some(transaction) = &mut call.state.transaction {
        transaction.abort();
    }
    call.reply_error(error);
}
