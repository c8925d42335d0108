//! `COMMAND` and its subcommands: the table, as Redis's clients want to read it.

use tollgate_protocol::{Args, Replies};

use super::spec::{Arg, Command, Flags, Kind};
use super::table::COMMANDS;
use super::{Call, Outcome, is};

const MAX_NAMES: usize = 1024;

/// The commands that `args` name, or all of them if there are no names.
fn named(args: Args) -> Result<Vec<Option<&'static Command>>, String> {
    let all = || {
        COMMANDS
            .iter()
            .flat_map(|command| std::iter::once(command).chain(command.subcommands))
    };
    match args.len() {
        0 => Ok(COMMANDS.iter().map(Some).collect()),
        1..=MAX_NAMES => Ok(args
            .iter()
            .map(|name| all().find(|command| is(name, command.name)))
            .collect()),
        _ => Err(format!("COMMAND takes at most {MAX_NAMES} names")),
    }
}

pub(super) fn count(call: &mut Call, _: Args) -> Outcome {
    call.out.integer(COMMANDS.len());
    Ok(())
}

pub(super) fn list(call: &mut Call, _: Args) -> Outcome {
    call.out.array(COMMANDS.len());
    COMMANDS
        .iter()
        .for_each(|command| call.out.bulk(command.name));
    Ok(())
}

pub(super) fn info(call: &mut Call, args: Args) -> Outcome {
    let commands = named(args)?;
    call.out.array(commands.len());
    for command in commands {
        match command {
            Some(command) => entry(call.out, command),
            None => call.out.null(),
        }
    }
    Ok(())
}

pub(super) fn docs(call: &mut Call, args: Args) -> Outcome {
    let commands: Vec<_> = named(args)?.into_iter().flatten().collect();
    call.out.map(commands.len());
    commands
        .into_iter()
        .for_each(|command| document(call.out, command, command.group));
    Ok(())
}

fn simple_set(out: &mut Replies, names: &[(bool, &'static str)]) {
    out.set(names.iter().filter(|(holds, _)| *holds).count());
    names
        .iter()
        .filter(|(holds, _)| *holds)
        .for_each(|(_, name)| out.simple(name));
}

fn entry(out: &mut Replies, command: &Command) {
    out.array(10);
    out.bulk(command.name);
    out.integer(command.arity());
    let flags = [
        (Flags::WRITE, "write"),
        (Flags::READ, "readonly"),
        (Flags::NO_AUTH, "no_auth"),
        (Flags::NO_MULTI, "no_multi"),
    ];
    simple_set(
        out,
        &flags.map(|(flag, name)| (command.flags.has(flag), name)),
    );
    let last_key = command.last_key();
    let has_keys = i8::from(last_key != 0);
    [has_keys, last_key, has_keys]
        .into_iter()
        .for_each(|position| out.integer(position));
    // No ACL categories, tips or key specifications.
    (0..3).for_each(|_| out.set(0));
    out.array(command.subcommands.len());
    command
        .subcommands
        .iter()
        .for_each(|subcommand| entry(out, subcommand));
}

fn document(out: &mut Replies, command: &Command, group: &str) {
    let (has_args, has_subcommands) = (!command.args.is_empty(), !command.subcommands.is_empty());
    out.field(command.name)
        .map(2 + usize::from(has_args) + usize::from(has_subcommands));
    out.field("summary").bulk(command.summary);
    out.field("group").bulk(group);
    if has_args {
        arguments(out, command.args);
    }
    if has_subcommands {
        out.field("subcommands").map(command.subcommands.len());
        command
            .subcommands
            .iter()
            .for_each(|subcommand| document(out, subcommand, group));
    }
}

fn arguments(out: &mut Replies, args: &[Arg]) {
    out.field("arguments").array(args.len());
    for arg in args {
        let (kind, parts) = match arg.kind {
            Kind::Key => ("key", None),
            Kind::Text => ("string", None),
            Kind::Integer => ("integer", None),
            Kind::Flag => ("pure-token", None),
            Kind::OneOf(choices) => ("oneof", Some(choices)),
            Kind::Block(parts) => ("block", Some(parts)),
        };
        out.map(3 + usize::from(arg.token.is_some()) + usize::from(parts.is_some()));
        out.field("name").bulk(arg.name);
        out.field("type").bulk(kind);
        arg.token
            .into_iter()
            .for_each(|token| out.field("token").bulk(token));
        let repeats_token = arg.multiple && arg.token.is_some();
        simple_set(
            out.field("flags"),
            &[
                (arg.optional, "optional"),
                (arg.multiple, "multiple"),
                (repeats_token, "multiple_token"),
            ],
        );
        parts.into_iter().for_each(|parts| arguments(out, parts));
    }
}
