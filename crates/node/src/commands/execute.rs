//! Finds a request's command in the table, and runs it. `dispatch` and `EXEC` both use these.

use tollgate_core::{Operation, check_key};
use tollgate_protocol::{Args, ErrorReply, Quoted, parse_request};

use super::call::{Call, CommandResult};
use super::spec::{Command, Flags, Run, Table};
use super::work::base_units;
use crate::parsed_commands::Action;

/// The command or subcommand that a request names, if it has a valid number of arguments.
#[inline]
pub(super) fn resolve(table: Table, args: Args) -> Result<&'static Command, ErrorReply> {
    let name = &args[0];
    let Some(mut command) = Command::find(table, name) else {
        let name = Quoted(name);
        return Err(ErrorReply::generic(format_args!("unknown command {name}")));
    };
    if !command.subcommands.is_empty()
        && let Some(name) = args.get(1)
    {
        command = find_subcommand(command, name)?;
    }
    if !command.accepts_word_count(args.len()) {
        return Err(wrong_arity(command));
    }
    Ok(command)
}

/// Runs a command that [`resolve`] has returned for `args`.
#[inline]
pub(super) fn execute(
    call: &mut Call,
    table: Table,
    command: &Command,
    args: Args,
) -> CommandResult {
    match command.run {
        Run::Decide(operation) => {
            check_key(&args[1])?;
            let (id, parsed) = call.batch.next_command();
            parsed.action = Action::Decide(operation);
            parse_request(operation, args.skip(2).iter(), &mut parsed.request)?;
            if operation != Operation::Peek && parsed.request.needs_format_2() {
                call.check_upgraded()?;
            }
            call.add_to_batch(id, args);
            Ok(())
        }
        Run::Batched(handler) => handler(call, args),
        Run::Handler(handler) => {
            call.add_work(base_units(command));
            call.flush_batch();
            handler(call, args.skip(command.name_word_count()))
        }
        Run::WithTable(handler) => {
            call.add_work(base_units(command));
            call.flush_batch();
            handler(call, args.skip(command.name_word_count()), table)
        }
        Run::Container => Err(wrong_arity(command)),
    }
}

fn find_subcommand(parent: &Command, name: &[u8]) -> Result<&'static Command, ErrorReply> {
    Command::find(parent.subcommands, name).ok_or_else(|| {
        ErrorReply::generic(format_args!(
            "unknown subcommand {} of '{}'",
            Quoted(name),
            parent.name
        ))
    })
}

fn wrong_arity(command: &Command) -> ErrorReply {
    let fault = format!("wrong number of arguments for '{}' command", command.name);
    if command.flags.has(Flags::PLAIN) {
        ErrorReply::generic(fault)
    } else {
        ErrorReply::generic(format_args!("{fault}: {}", command.usage()))
    }
}
