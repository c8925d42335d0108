//! Describes a command's arguments, for its arity, its usage line and `COMMAND DOCS`.

#[derive(Clone, Copy)]
pub(super) enum ArgKind {
    Key,
    Text,
    Integer,
    /// A keyword with no value.
    Flag,
    /// A choice of arguments.
    OneOf(&'static [Arg]),
    /// A sequence of arguments.
    Block(&'static [Arg]),
}

#[derive(Clone, Copy)]
pub(super) struct Arg {
    pub(super) name: &'static str,
    pub(super) kind: ArgKind,
    /// The keyword before it.
    pub(super) keyword: Option<&'static str>,
    pub(super) optional: bool,
    pub(super) multiple: bool,
}

impl Arg {
    pub(super) const fn new(name: &'static str, kind: ArgKind) -> Arg {
        Arg {
            name,
            kind,
            keyword: None,
            optional: false,
            multiple: false,
        }
    }

    pub(super) const fn flag(keyword: &'static str) -> Arg {
        Arg {
            keyword: Some(keyword),
            ..Arg::new(keyword, ArgKind::Flag)
        }
    }

    /// Puts a keyword before it.
    pub(super) const fn after(mut self, keyword: &'static str) -> Arg {
        self.keyword = Some(keyword);
        self
    }

    /// Makes it an option, as in `[KEYWORD value]`.
    pub(super) const fn option(self, keyword: &'static str) -> Arg {
        self.after(keyword).optional()
    }

    pub(super) const fn optional(mut self) -> Arg {
        self.optional = true;
        self
    }

    pub(super) const fn multiple(mut self) -> Arg {
        self.multiple = true;
        self
    }

    /// The grammar, as in `[AS name]` or `key...`.
    pub(super) fn usage(&self) -> String {
        let mut words = Vec::new();
        if let Some(keyword) = self.keyword {
            words.push(keyword.to_owned());
        }
        match self.kind {
            ArgKind::Flag => {}
            ArgKind::Key | ArgKind::Text | ArgKind::Integer => words.push(self.name.to_owned()),
            ArgKind::Block(parts) => words.extend(parts.iter().map(Arg::usage)),
            ArgKind::OneOf(choices) => {
                let choices: Vec<_> = choices.iter().map(Arg::usage).collect();
                words.push(choices.join("|"));
            }
        }
        let mut usage = words.join(" ");
        if self.optional {
            usage = format!("[{usage}]");
        }
        if self.multiple {
            usage.push_str("...");
        }
        usage
    }

    const fn word_count(&self) -> WordCount {
        let mut count = match self.kind {
            ArgKind::Flag => WordCount::ZERO,
            ArgKind::Key | ArgKind::Text | ArgKind::Integer => WordCount::ONE,
            ArgKind::OneOf(choices) => WordCount::of_one(choices),
            ArgKind::Block(parts) => WordCount::of(parts),
        };
        if self.keyword.is_some() {
            count = count.plus(WordCount::ONE);
        }
        if self.optional {
            count.min = 0;
        }
        if self.multiple {
            count.max = WordCount::UNLIMITED;
        }
        count
    }
}

/// The fewest and the most words that some arguments can take.
#[derive(Clone, Copy)]
pub(super) struct WordCount {
    pub(super) min: usize,
    pub(super) max: usize,
}

impl WordCount {
    pub(super) const UNLIMITED: usize = usize::MAX;
    const ZERO: WordCount = WordCount { min: 0, max: 0 };
    const ONE: WordCount = WordCount { min: 1, max: 1 };

    pub(super) const fn of(args: &[Arg]) -> WordCount {
        match args {
            [] => WordCount::ZERO,
            [first, rest @ ..] => first.word_count().plus(WordCount::of(rest)),
        }
    }

    const fn of_one(choices: &[Arg]) -> WordCount {
        match choices {
            [] => WordCount::ZERO,
            [only] => only.word_count(),
            [first, rest @ ..] => first.word_count().or(WordCount::of_one(rest)),
        }
    }

    const fn or(mut self, other: WordCount) -> WordCount {
        if other.min < self.min {
            self.min = other.min;
        }
        if other.max > self.max {
            self.max = other.max;
        }
        self
    }

    const fn plus(self, other: WordCount) -> WordCount {
        WordCount {
            min: self.min + other.min,
            max: self.max.saturating_add(other.max),
        }
    }
}
