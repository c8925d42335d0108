//! Finds a request's command in the table, and runs it.

mod cluster;
mod connection;
mod describe;
mod glob;
mod info;
mod keys;
mod limits;
mod routing;
mod server;
mod spec;
mod table;
mod throttle;
mod transaction;

use std::fmt::Display;

use tollgate_core::Time;
use tollgate_protocol::{Args, Quoted, Replies};

use self::spec::{Command, Flags, Run};
pub(crate) use self::transaction::Transaction;
use crate::batch::Batch;
use crate::clients::Seat;
use crate::cluster::View;
use crate::session::{Next, Settings};
use crate::shared::Shared;

/// An error reply, with its code. Any error converts to one with the code `ERR`.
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
    pub(crate) seat: &'a Seat,
    pub(crate) view: Option<&'a View>,
    pub(crate) settings: &'a mut Settings,
    pub(crate) batch: &'a mut Batch,
    pub(crate) out: &'a mut Replies,
    pub(crate) now: Time,
    pub(crate) next: Next,
}

impl Call<'_> {
    /// Runs a request, whose bytes are `raw`. A decision may wait in the batch until [`Call::settle`].
    #[inline]
    pub(crate) fn dispatch(&mut self, args: Args, raw: &[u8]) {
        let outcome = match self.admit(args) {
            Ok(None) => return,
            Ok(Some(command)) => match &mut self.settings.transaction {
                Some(transaction) if !command.flags.has(Flags::UNQUEUED) => transaction
                    .queue(&self.node.store, command, args, raw)
                    .map(|()| self.out.simple("QUEUED")),
                _ => self.run(command, args),
            },
            Err(_) if is(&args[0], "POST") || is(&args[0], "Host:") => return self.drop_browser(),
            Err(refusal) => {
                self.settings
                    .transaction
                    .iter_mut()
                    .for_each(Transaction::fail);
                Err(refusal)
            }
        };
        outcome.unwrap_or_else(|refusal| self.refuse(refusal));
    }

    /// Adds the batch's last command to it, on this key.
    #[inline(always)]
    pub(crate) fn decide(&mut self, key: &[u8]) {
        self.batch.push(&self.node.store, key);
        if self.batch.is_full() {
            self.settle();
        }
    }

    /// Makes the decisions that are waiting.
    #[inline]
    pub(crate) fn settle(&mut self) {
        self.batch.run(self.seat, self.now, self.out);
    }

    pub(crate) fn refuse(&mut self, Refusal(message): Refusal) {
        self.settle();
        self.seat.tally().errors.add(1);
        self.out.error(message);
    }

    /// The command, unless it has to be held.
    #[inline]
    fn admit(&mut self, args: Args) -> Result<Option<&'static Command>, Refusal> {
        let command = resolve(args)?;
        if !self.settings.authenticated && !command.flags.has(Flags::NO_AUTH) {
            return Err(Refusal("NOAUTH Authentication required.".into()));
        }
        Ok(self.route(command, args)?.then_some(command))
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
                handler(self, args.from(command.name_words()))
            }
            Run::Container => Err(wrong_arity(command)),
        }
    }

    /// A web page can make a browser send commands in the body of an HTTP request.
    fn drop_browser(&mut self) {
        tracing::debug!(peer = %self.seat.client.peer, "closing a connection that speaks HTTP");
        self.next = Next::Close;
    }
}

#[inline]
fn resolve(args: Args) -> Result<&'static Command, Refusal> {
    let name = &args[0];
    let mut command = Command::find(table::COMMANDS, name)
        .ok_or_else(|| format!("unknown command {}", Quoted(name)))?;
    if let (subcommands @ [_, ..], Some(name)) = (command.subcommands, args.get(1)) {
        let unknown = || format!("unknown subcommand {} of '{}'", Quoted(name), command.name);
        command = Command::find(subcommands, name).ok_or_else(unknown)?;
    }
    if command.accepts(args.len()) {
        Ok(command)
    } else {
        Err(wrong_arity(command))
    }
}

fn wrong_arity(command: &Command) -> Refusal {
    format!(
        "wrong number of arguments for '{}' command: {}",
        command.name,
        command.usage()
    )
    .into()
}

fn unexpected(word: &[u8], expected: &str) -> Refusal {
    format!("syntax error: expected {expected}, not {}", Quoted(word)).into()
}

/// Whether an argument is this keyword, in any letter case.
#[inline]
fn is(arg: &[u8], keyword: &str) -> bool {
    arg.eq_ignore_ascii_case(keyword.as_bytes())
}

/// A handler for the commands that need only be accepted.
fn ok(call: &mut Call, _: Args) -> Outcome {
    call.out.ok();
    Ok(())
}
