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
}

#[derive(Clone, Copy)]
pub(super) struct Command {
    /// In lower case.
    pub(super) name: &'static str,
    pub(super) summary: &'static str,
    pub(super) args: &'static [Arg],
    pub(super) run: Run,
    /// The fewest and most words, with the name.
    words: (usize, usize),
}

impl Command {
    pub(super) const fn new(
        name: &'static str,
        args: &'static [Arg],
        run: Run,
        summary: &'static str,
    ) -> Command {
        let (fewest, most) = words(args);
        Command { name, summary, args, run, words: (fewest + 1, most.saturating_add(1)) }
    }

    #[inline]
    pub(super) fn find(commands: &'static [Command], name: &[u8]) -> Option<&'static Command> {
        commands.iter().find(|command| is(name, command.name))
    }

    #[inline]
    pub(super) fn accepts(&self, words: usize) -> bool {
        (self.words.0..=self.words.1).contains(&words)
    }

    /// The grammar, as in `RL.RESET key [AS name]`.
    pub(super) fn usage(&self) -> String {
        let name = self.name.to_uppercase();
        std::iter::once(name).chain(self.args.iter().map(Arg::usage)).collect::<Vec<_>>().join(" ")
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
    let [arg, rest @ ..] = args else { return (0, 0) };
    let (fewest, most) = match arg.kind {
        Kind::Flag => (0, 0),
        Kind::Block(parts) => words(parts),
        Kind::Key | Kind::Text | Kind::Integer | Kind::OneOf(_) => (1, 1),
    };
    let (token, rest) = (arg.token.is_some() as usize, words(rest));
    let fewest = if arg.optional { 0 } else { fewest + token };
    let most = if arg.multiple { usize::MAX } else { most.saturating_add(token) };
    (fewest + rest.0, most.saturating_add(rest.1))
}

impl Arg {
    pub(super) const fn new(name: &'static str, kind: Kind) -> Arg {
        Arg { name, kind, token: None, optional: false, multiple: false }
    }

    pub(super) const fn flag(token: &'static str) -> Arg {
        Arg { token: Some(token), ..Arg::new(token, Kind::Flag) }
    }

    /// Makes it optional, and introduced by a keyword.
    pub(super) const fn after(self, token: &'static str) -> Arg {
        Arg { token: Some(token), optional: true, ..self }
    }

    pub(super) const fn optional(self) -> Arg {
        Arg { optional: true, ..self }
    }

    pub(super) const fn multiple(self) -> Arg {
        Arg { multiple: true, ..self }
    }

    fn usage(&self) -> String {
        let joined = |args: &[Arg], by| args.iter().map(Arg::usage).collect::<Vec<_>>().join(by);
        let value = match self.kind {
            Kind::Flag => None,
            Kind::OneOf(choices) => Some(joined(choices, "|")),
            Kind::Block(parts) => Some(joined(parts, " ")),
            Kind::Key | Kind::Text | Kind::Integer => Some(self.name.to_owned()),
        };
        let text = self.token.map(str::to_owned).into_iter().chain(value).collect::<Vec<_>>().join(" ");
        let text = if self.optional { format!("[{text}]") } else { text };
        if self.multiple { text + "..." } else { text }
    }
}
