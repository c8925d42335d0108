//! Finds a request's command in the table, and runs it.

mod connection;
mod info;
mod keys;
mod limits;
mod spec;
mod table;

use std::fmt::Display;

use tollgate_core::Time;
use tollgate_protocol::{Args, Quoted, Replies};

use self::spec::{Command, Run};
use crate::batch::Batch;
use crate::session::Next;
use crate::shared::Shared;

/// An error reply, with its code.
pub(crate) struct Refusal(String);

impl<E: Display> From<E> for Refusal {
    fn from(cause: E) -> Refusal {
        Refusal(format!("ERR {cause}"))
    }
}

type Outcome = Result<(), Refusal>;

/// What a command can reach.
pub(crate) struct Call<'a> {
    pub(crate) node: &'a Shared,
    pub(crate) batch: &'a mut Batch,
    pub(crate) out: &'a mut Replies,
    pub(crate) now: Time,
    pub(crate) next: Next,
}

impl Call<'_> {
    /// Runs a request. A decision may wait in the batch until [`Call::settle`].
    #[inline]
    pub(crate) fn dispatch(&mut self, args: Args) {
        if let Err(Refusal(message)) = self.resolve(args).and_then(|command| self.run(command, args)) {
            self.settle();
            self.out.error(message);
        }
    }

    /// Adds the batch's last command to it, on this key.
    #[inline]
    pub(crate) fn decide(&mut self, key: &[u8]) {
        self.batch.push(&self.node.store, key);
        if self.batch.is_full() {
            self.settle();
        }
    }

    /// Makes the decisions that are waiting.
    #[inline]
    pub(crate) fn settle(&mut self) {
        self.batch.run(&self.node.store, self.now, self.out);
    }

    #[inline]
    fn resolve(&mut self, args: Args) -> Result<&'static Command, Refusal> {
        let name = &args[0];
        let command = Command::find(table::COMMANDS, name)
            .ok_or_else(|| format!("unknown command {}", Quoted(name)))?;
        if !command.accepts(args.len()) {
            return Err(format!(
                "wrong number of arguments for '{}' command: {}",
                command.name,
                command.usage()
            )
            .into());
        }
        Ok(command)
    }

    #[inline]
    fn run(&mut self, command: &Command, args: Args) -> Outcome {
        match command.run {
            Run::Decide(operation) => {
                tollgate_core::check_key(&args[1])?;
                self.batch.parse(operation, args)?;
                self.decide(&args[1]);
                Ok(())
            }
            Run::Now(handler) => {
                self.settle();
                handler(self, args.from(1))
            }
        }
    }
}

/// Whether an argument is this keyword, in any letter case.
fn is(arg: &[u8], keyword: &str) -> bool {
    arg.eq_ignore_ascii_case(keyword.as_bytes())
}
