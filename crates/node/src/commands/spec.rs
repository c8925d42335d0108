//! The shape of a row in the command table.

use tollgate_core::Operation;
use tollgate_protocol::Args;

use super::{Call, Outcome, is};

/// Runs a command, given the arguments after its name.
pub(super) type Handler = fn(&mut Call, Args) -> Outcome;

#[derive(Clone, Copy)]
pub(super) enum Run {
    /// Joins the batch.
    Decide(Operation),
    Now(Handler),
    /// Has subcommands, and does nothing by itself.
    Container,
}

#[derive(Clone, Copy)]
pub(super) struct Flags(u8);

impl Flags {
    pub(super) const WRITE: Flags = Flags(1);
    pub(super) const READ: Flags = Flags(1 << 1);
    /// Served before the password has been given.
    pub(super) const NO_AUTH: Flags = Flags(1 << 2);
    /// Refused in a transaction.
    pub(super) const NO_MULTI: Flags = Flags(1 << 3);
    /// Runs at once in a transaction.
    pub(super) const UNQUEUED: Flags = Flags(1 << 4);
    /// Locks every shard.
    pub(super) const EVERY_KEY: Flags = Flags(1 << 5);

    #[inline]
    pub(super) fn has(self, flag: Flags) -> bool {
        self.0 & flag.0 != 0
    }
}

#[derive(Clone, Copy)]
pub(super) struct Command {
    /// In lower case. A subcommand's is like `client|id`.
    pub(super) name: &'static str,
    pub(super) summary: &'static str,
    /// The heading that `redis-cli` lists it under.
    pub(super) group: &'static str,
    pub(super) args: &'static [Arg],
    pub(super) run: Run,
    pub(super) flags: Flags,
    pub(super) subcommands: &'static [Command],
    /// The name's last word.
    word: &'static str,
    /// The fewest and most words after the name.
    words: (usize, usize),
}

impl Command {
    pub(super) const fn new(
        name: &'static str,
        args: &'static [Arg],
        run: Run,
        summary: &'static str,
    ) -> Command {
        let mut start = name.len();
        while start > 0 && name.as_bytes()[start - 1] != b'|' {
            start -= 1;
        }
        let word = name.split_at(start).1;
        let group = match (name.as_bytes(), args) {
            ([b'r' | b'c', b'l', b'.', ..], _) => "ratelimit",
            (
                _,
                [
                    Arg {
                        kind: Kind::Key, ..
                    },
                    ..,
                ],
            ) => "generic",
            _ => "server",
        };
        Command {
            name,
            summary,
            group,
            args,
            run,
            flags: Flags(0),
            subcommands: &[],
            word,
            words: words(args),
        }
    }

    pub(super) const fn with(self, flag: Flags) -> Command {
        Command {
            flags: Flags(self.flags.0 | flag.0),
            ..self
        }
    }

    pub(super) const fn containing(self, subcommands: &'static [Command]) -> Command {
        let fewest = matches!(self.run, Run::Container) as usize;
        Command {
            subcommands,
            words: (fewest, usize::MAX),
            ..self
        }
    }

    #[inline]
    pub(super) fn find(commands: &'static [Command], word: &[u8]) -> Option<&'static Command> {
        commands.iter().find(|command| is(word, command.word))
    }

    #[inline]
    pub(super) fn name_words(&self) -> usize {
        if self.word.len() == self.name.len() {
            1
        } else {
            2
        }
    }

    #[inline]
    pub(super) fn accepts(&self, words: usize) -> bool {
        (self.words.0..=self.words.1).contains(&(words - self.name_words()))
    }

    /// As Redis counts it: with the name, and negative if it is a minimum.
    pub(super) fn arity(&self) -> isize {
        let fewest = (self.words.0 + self.name_words()) as isize;
        if self.words.0 == self.words.1 {
            fewest
        } else {
            -fewest
        }
    }

    /// The position of the last key: 0 for none, and -1 if every argument is one.
    pub(super) fn last_key(&self) -> i8 {
        match self.args.first() {
            Some(Arg {
                kind: Kind::Key,
                multiple: true,
                ..
            }) => -1,
            Some(Arg {
                kind: Kind::Key, ..
            }) => 1,
            _ => 0,
        }
    }

    /// The keys among a request's words.
    pub(super) fn keys_in<'a>(&self, args: Args<'a>) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        args.from(1)
            .iter()
            .take(usize::try_from(self.last_key()).unwrap_or(usize::MAX))
    }

    /// The grammar, as in `RL.RESET key [AS name]`.
    pub(super) fn usage(&self) -> String {
        let choices: Vec<_> = self
            .subcommands
            .iter()
            .map(|command| command.word)
            .collect();
        let name = format!("{} {}", self.name.replace('|', " "), choices.join("|"))
            .trim_end()
            .to_uppercase();
        std::iter::once(name)
            .chain(self.args.iter().map(Arg::usage))
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Key,
    Text,
    Integer,
    /// A keyword with no value.
    Flag,
    OneOf(&'static [Arg]),
    Block(&'static [Arg]),
}

#[derive(Clone, Copy)]
pub(super) struct Arg {
    pub(super) name: &'static str,
    pub(super) kind: Kind,
    /// The keyword before it.
    pub(super) token: Option<&'static str>,
    pub(super) optional: bool,
    pub(super) multiple: bool,
}

/// The fewest and most words that `args` can take.
const fn words(args: &[Arg]) -> (usize, usize) {
    let [arg, rest @ ..] = args else {
        return (0, 0);
    };
    let (fewest, most) = match arg.kind {
        Kind::Flag => (0, 0),
        Kind::Block(parts) => words(parts),
        Kind::Key | Kind::Text | Kind::Integer | Kind::OneOf(_) => (1, 1),
    };
    let (token, rest) = (arg.token.is_some() as usize, words(rest));
    let fewest = if arg.optional { 0 } else { fewest + token };
    let most = if arg.multiple {
        usize::MAX
    } else {
        most.saturating_add(token)
    };
    (fewest + rest.0, most.saturating_add(rest.1))
}

impl Arg {
    pub(super) const fn new(name: &'static str, kind: Kind) -> Arg {
        Arg {
            name,
            kind,
            token: None,
            optional: false,
            multiple: false,
        }
    }

    pub(super) const fn flag(token: &'static str) -> Arg {
        Arg {
            token: Some(token),
            ..Arg::new(token, Kind::Flag)
        }
    }

    /// Makes it optional, and introduced by a keyword.
    pub(super) const fn after(self, token: &'static str) -> Arg {
        Arg {
            token: Some(token),
            optional: true,
            ..self
        }
    }

    pub(super) const fn optional(self) -> Arg {
        Arg {
            optional: true,
            ..self
        }
    }

    pub(super) const fn multiple(self) -> Arg {
        Arg {
            multiple: true,
            ..self
        }
    }

    fn usage(&self) -> String {
        let joined = |args: &[Arg], by| args.iter().map(Arg::usage).collect::<Vec<_>>().join(by);
        let value = match self.kind {
            Kind::Flag => None,
            Kind::OneOf(choices) => Some(joined(choices, "|")),
            Kind::Block(parts) => Some(joined(parts, " ")),
            Kind::Key | Kind::Text | Kind::Integer => Some(self.name.to_owned()),
        };
        let text = self
            .token
            .map(str::to_owned)
            .into_iter()
            .chain(value)
            .collect::<Vec<_>>()
            .join(" ");
        let text = if self.optional {
            format!("[{text}]")
        } else {
            text
        };
        if self.multiple { text + "..." } else { text }
    }
}
