//! The shape of a row in the command table.

use tollgate_core::Operation;
use tollgate_protocol::{Args, other_keys};

use super::arg_spec::{Arg, ArgKind, WordCount};
use super::call::{Call, CommandResult};
use super::keyword::is_keyword;
use crate::access::Role;

pub(super) type Table = &'static [Command];

/// How a command runs. A handler is given the arguments after the command's name.
#[derive(Clone, Copy)]
pub(super) enum Run {
    /// It joins the batch of decisions.
    Decide(Operation),
    /// Its handler is given the name too, adds it to the batch, and writes no reply.
    Batched(fn(&mut Call, Args) -> CommandResult),
    Handler(fn(&mut Call, Args) -> CommandResult),
    /// Its handler describes or runs other commands, and so is given the table too.
    WithTable(fn(&mut Call, Args, Table) -> CommandResult),
    /// It has subcommands, and does nothing by itself.
    Container,
}

#[derive(Clone, Copy)]
pub(super) struct Flags(u16);

impl Flags {
    const NONE: Flags = Flags(0);
    pub(super) const WRITE: Flags = Flags(1);
    pub(super) const READ: Flags = Flags(1 << 1);
    /// Served before the password has been given.
    pub(super) const NO_AUTH: Flags = Flags(1 << 2);
    /// Refused in a transaction.
    pub(super) const NO_MULTI: Flags = Flags(1 << 3);
    /// Runs at once in a transaction.
    pub(super) const UNQUEUED: Flags = Flags(1 << 4);
    /// May touch any key, so a transaction that has it locks every shard.
    pub(super) const EVERY_KEY: Flags = Flags(1 << 5);
    /// In a cluster, held until the node knows who owns the slots.
    pub(super) const NEEDS_TOPOLOGY: Flags = Flags(1 << 6);
    /// A command on plain counters, whose errors are exactly Redis's. See [`Command::plain`].
    pub(super) const PLAIN: Flags = Flags(1 << 7);
    /// For a user who is not an admin, it is `RL.DELPLAIN`.
    pub(super) const SPARES_LIMITS: Flags = Flags(1 << 8);

    #[inline]
    pub(super) fn has(self, flag: Flags) -> bool {
        self.0 & flag.0 != 0
    }
}

/// Where a command runs when it comes to the forwarding port.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    /// On the owners of its keys, or on this node if it has none.
    Keys,
    /// On the owner of the queued commands' keys.
    Transaction,
    /// On every owner. Counts are added up, and arrays are joined.
    EveryNode,
    KeyCount,
    Scan,
    Top,
    /// Nowhere, since it would show that there is a cluster.
    MainPort,
}

/// Which of a command's arguments are keys.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyArgs {
    None,
    First,
    All,
}

#[derive(Clone, Copy)]
pub(super) struct Command {
    /// In lower case. A subcommand's name is like `client|id`.
    pub(super) name: &'static str,
    /// The least role that may run it.
    pub(super) role: Role,
    pub(super) summary: &'static str,
    pub(super) args: &'static [Arg],
    pub(super) run: Run,
    pub(super) flags: Flags,
    pub(super) scope: Scope,
    pub(super) subcommands: Table,
    /// The last word of the name, by which it is looked up.
    keyword: &'static str,
    /// How many words may follow the name.
    arg_words: WordCount,
}

impl Command {
    pub(super) const fn new(
        name: &'static str,
        role: Role,
        args: &'static [Arg],
        run: Run,
        summary: &'static str,
    ) -> Command {
        Command {
            name,
            role,
            summary,
            args,
            run,
            flags: Flags::NONE,
            scope: Scope::Keys,
            subcommands: &[],
            keyword: last_word(name),
            arg_words: WordCount::of(args),
        }
    }

    pub(super) const fn with(mut self, flag: Flags) -> Command {
        self.flags.0 |= flag.0;
        self
    }

    /// Marks a command on plain counters. As in Redis, one that has options takes any number of
    /// words, and its handler finds the fault.
    pub(super) const fn plain(mut self) -> Command {
        if self.arg_words.min != self.arg_words.max {
            self.arg_words.max = WordCount::UNLIMITED;
        }
        self.with(Flags::PLAIN)
    }

    pub(super) const fn scope(mut self, scope: Scope) -> Command {
        self.scope = scope;
        self
    }

    pub(super) const fn with_subcommands(mut self, subcommands: Table) -> Command {
        let needs_subcommand = matches!(self.run, Run::Container);
        self.subcommands = subcommands;
        self.arg_words = WordCount {
            min: if needs_subcommand { 1 } else { 0 },
            max: WordCount::UNLIMITED,
        };
        self
    }

    #[inline]
    pub(super) fn find(table: Table, word: &[u8]) -> Option<&'static Command> {
        table
            .iter()
            .find(|command| is_keyword(word, command.keyword))
    }

    /// 1 for a command, and 2 for a subcommand.
    #[inline]
    pub(super) fn name_word_count(&self) -> usize {
        let is_subcommand = self.keyword.len() != self.name.len();
        if is_subcommand { 2 } else { 1 }
    }

    /// Whether a request may have this many words, with the name.
    #[inline]
    pub(super) fn accepts_word_count(&self, word_count: usize) -> bool {
        let arg_words = word_count - self.name_word_count();
        (self.arg_words.min..=self.arg_words.max).contains(&arg_words)
    }

    /// The arity as Redis counts it: with the name, and negative if it is a minimum.
    pub(super) fn arity(&self) -> isize {
        let min = (self.name_word_count() + self.arg_words.min) as isize;
        let is_exact = self.arg_words.min == self.arg_words.max;
        if is_exact { min } else { -min }
    }

    pub(super) fn key_args(&self) -> KeyArgs {
        match self.args.first() {
            Some(first) if matches!(first.kind, ArgKind::Key) => {
                if first.multiple {
                    KeyArgs::All
                } else {
                    KeyArgs::First
                }
            }
            Some(_) | None => KeyArgs::None,
        }
    }

    /// The keys among a request's words.
    pub(super) fn keys_in<'a>(&self, args: Args<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let key_count = match self.key_args() {
            KeyArgs::None => 0,
            KeyArgs::First => 1,
            KeyArgs::All => usize::MAX,
        };
        let limits = match self.run {
            Run::Decide(_) => args.skip(2),
            Run::Batched(_) | Run::Handler(_) | Run::WithTable(_) | Run::Container => {
                args.skip(args.len())
            }
        };
        args.skip(1)
            .iter()
            .take(key_count)
            .chain(other_keys(limits.iter()))
    }

    /// The grammar, as in `RL.RESET key [AS name]` or `CLIENT SETNAME|GETNAME`.
    pub(super) fn usage(&self) -> String {
        let mut parts = vec![self.name.replace('|', " ").to_uppercase()];
        if !self.subcommands.is_empty() {
            let keywords: Vec<_> = self.subcommands.iter().map(|sub| sub.keyword).collect();
            parts.push(keywords.join("|").to_uppercase());
        }
        parts.extend(self.args.iter().map(Arg::usage));
        parts.join(" ")
    }
}

/// What follows the last `|`, or else the whole name.
const fn last_word(name: &str) -> &str {
    let mut start = name.len();
    while start > 0 && name.as_bytes()[start - 1] != b'|' {
        start -= 1;
    }
    let (_, word) = name.split_at(start);
    word
}
