//! `COMMAND` and its subcommands: the table, as Redis's clients want to read it.

use tollgate_protocol::{Args, ErrorReply, Replies};

use super::arg_spec::{Arg, ArgKind};
use super::call::{Call, CommandResult};
use super::keyword::is_keyword;
use super::spec::{Command, Flags, KeyArgs, Table};

const MAX_NAMES: usize = 1024;
/// The flags that Redis has too, with its names for them.
const REDIS_FLAGS: [(Flags, &str); 4] = [
    (Flags::WRITE, "write"),
    (Flags::READ, "readonly"),
    (Flags::NO_AUTH, "no_auth"),
    (Flags::NO_MULTI, "no_multi"),
];

pub(super) fn count(call: &mut Call, _: Args, table: Table) -> CommandResult {
    call.out.integer(table.len());
    Ok(())
}

pub(super) fn list(call: &mut Call, _: Args, table: Table) -> CommandResult {
    call.out.array(table.len());
    for command in table {
        call.out.bulk(command.name);
    }
    Ok(())
}

pub(super) fn info(call: &mut Call, names: Args, table: Table) -> CommandResult {
    let commands = select(table, names)?;
    call.out.array(commands.len());
    for command in commands {
        match command {
            Some(command) => write_info(call.out, command),
            None => call.out.null(),
        }
    }
    Ok(())
}

pub(super) fn docs(call: &mut Call, names: Args, table: Table) -> CommandResult {
    let commands: Vec<_> = select(table, names)?.into_iter().flatten().collect();
    call.out.map(commands.len());
    for command in commands {
        write_docs(call.out, command, group_of(command));
    }
    Ok(())
}

/// `COMMAND GETKEYS command [arg]...`, with Redis's errors.
///
/// `COMMAND INFO` does not say that `RL.HIT` has movable keys. Some clients would then ask this
/// before every hit, and all of a hit's keys are in the slot of the first.
pub(super) fn get_keys(call: &mut Call, args: Args, table: Table) -> CommandResult {
    let Some(command) = Command::find(table, &args[0]) else {
        return Err(ErrorReply::generic("Invalid command specified"));
    };
    if command.key_args() == KeyArgs::None {
        return Err(ErrorReply::generic("The command has no key arguments"));
    }
    if !command.accepts_word_count(args.len()) {
        return Err(ErrorReply::generic(
            "Invalid number of arguments specified for command",
        ));
    }
    call.out.array(command.keys_in(args).count());
    for key in command.keys_in(args) {
        call.out.bulk(key);
    }
    Ok(())
}

/// The command for each name, or `None` if it is unknown. With no names, every command.
fn select(table: Table, names: Args) -> Result<Vec<Option<&'static Command>>, ErrorReply> {
    if names.len() > MAX_NAMES {
        return Err(ErrorReply::generic(format_args!(
            "COMMAND takes at most {MAX_NAMES} names"
        )));
    }
    if names.is_empty() {
        return Ok(table.iter().map(Some).collect());
    }
    let commands = names.iter().map(|name| find_by_full_name(table, name));
    Ok(commands.collect())
}

fn find_by_full_name(table: Table, name: &[u8]) -> Option<&'static Command> {
    let subcommands = table.iter().flat_map(|command| command.subcommands);
    table
        .iter()
        .chain(subcommands)
        .find(|command| is_keyword(name, command.name))
}

/// The heading that `redis-cli` lists a command under.
fn group_of(command: &Command) -> &'static str {
    if command.name.starts_with("rl.") || command.name.starts_with("cl.") {
        return "ratelimit";
    }
    if command.flags.has(Flags::PLAIN) {
        return "string";
    }
    match command.key_args() {
        KeyArgs::First | KeyArgs::All => "generic",
        KeyArgs::None => "server",
    }
}

/// One entry of `COMMAND INFO`.
fn write_info(out: &mut Replies, command: &Command) {
    out.array(10);
    out.bulk(command.name);
    out.integer(command.arity());

    let mut flags = Vec::new();
    for (flag, name) in REDIS_FLAGS {
        if command.flags.has(flag) {
            flags.push(name);
        }
    }
    write_flags(out, &flags);

    let (first_key, last_key, key_step) = match command.key_args() {
        KeyArgs::None => (0, 0, 0),
        KeyArgs::First => (1, 1, 1),
        KeyArgs::All => (1, -1, 1),
    };
    out.integer(first_key);
    out.integer(last_key);
    out.integer(key_step);

    // There are no ACL categories, tips or key specifications.
    out.set(0);
    out.set(0);
    out.set(0);

    out.array(command.subcommands.len());
    for subcommand in command.subcommands {
        write_info(out, subcommand);
    }
}

/// One key and value of `COMMAND DOCS`.
fn write_docs(out: &mut Replies, command: &Command, group: &str) {
    let has_args = !command.args.is_empty();
    let has_subcommands = !command.subcommands.is_empty();
    let field_count = 2 + usize::from(has_args) + usize::from(has_subcommands);
    out.field(command.name).map(field_count);
    out.field("summary").bulk(command.summary);
    out.field("group").bulk(group);
    if has_args {
        write_arguments_field(out, command.args);
    }
    if has_subcommands {
        out.field("subcommands").map(command.subcommands.len());
        for subcommand in command.subcommands {
            write_docs(out, subcommand, group);
        }
    }
}

fn write_arguments_field(out: &mut Replies, args: &[Arg]) {
    out.field("arguments").array(args.len());
    for arg in args {
        write_argument(out, arg);
    }
}

fn write_argument(out: &mut Replies, arg: &Arg) {
    let (type_name, nested) = match arg.kind {
        ArgKind::Key => ("key", None),
        ArgKind::Text => ("string", None),
        ArgKind::Integer => ("integer", None),
        ArgKind::Flag => ("pure-token", None),
        ArgKind::OneOf(choices) => ("oneof", Some(choices)),
        ArgKind::Block(parts) => ("block", Some(parts)),
    };
    out.map(3 + usize::from(arg.keyword.is_some()) + usize::from(nested.is_some()));
    out.field("name").bulk(arg.name);
    out.field("type").bulk(type_name);
    if let Some(keyword) = arg.keyword {
        out.field("token").bulk(keyword);
    }

    let mut flags = Vec::new();
    if arg.optional {
        flags.push("optional");
    }
    if arg.multiple {
        flags.push("multiple");
    }
    if arg.multiple && arg.keyword.is_some() {
        flags.push("multiple_token");
    }
    write_flags(out.field("flags"), &flags);

    if let Some(nested) = nested {
        write_arguments_field(out, nested);
    }
}

fn write_flags(out: &mut Replies, flags: &[&str]) {
    out.set(flags.len());
    for flag in flags {
        out.simple(flag);
    }
}
