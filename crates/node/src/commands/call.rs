//! What a command's handler can reach, and how it says what the connection does next.

use std::pin::Pin;
use std::sync::Arc;

use tollgate_core::Time;
use tollgate_protocol::{Args, ErrorCode, ErrorReply, Replies, TemplateMatch, slot_of};

use super::state::ConnectionState;
use super::work::TURN_UNITS;
use crate::access::User;
use crate::batch::Batch;
use crate::clients::Client;
use crate::cluster::{LinkRequest, SlotRoute, View};
use crate::forward::Forwarder;
use crate::parsed_commands::CommandId;
use crate::shared::Shared;
use crate::stats::WorkerStats;

/// Past this, a connection is not read until it takes some replies. It is large because some
/// clients write a whole pipeline before they read.
pub(crate) const MAX_UNREAD_BYTES: usize = 32 << 20;

/// A handler writes its reply and returns `Ok`, or writes nothing and returns the error to send.
pub(super) type CommandResult = Result<(), ErrorReply>;

type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// What a connection does after a turn. Any step but `Read` ends the turn.
pub(crate) enum NextStep {
    /// Read more, since every whole request has been answered.
    Read,
    /// Let the other connections have a turn, and then run the remaining requests.
    Yield,
    /// Wait for this reply, send it, and then run the remaining requests.
    AwaitReply(BoxFuture<Vec<u8>>),
    /// Wait for the routes to change, and then run the same request again.
    AwaitRoute(BoxFuture<()>),
    /// Wait until the forwarded commands are answered, and then run the same request again.
    AwaitForwarded,
    /// Stop speaking RESP, and become a link from this peer.
    BecomePeerLink(LinkRequest),
    /// Send the remaining replies, and close.
    Close,
}

/// The context in which one turn's commands run.
pub(crate) struct Call<'a> {
    pub(crate) node: &'a Arc<Shared>,
    pub(crate) client: &'a Client,
    pub(crate) stats: &'a WorkerStats,
    /// The routes, if the node is in a cluster.
    pub(crate) view: Option<&'a View>,
    pub(crate) state: &'a mut ConnectionState,
    /// On the forwarding port, if the node is in a cluster.
    pub(crate) forwarder: Option<&'a mut Forwarder>,
    /// Whether a command that would be held is redirected, because others wait behind it.
    pub(crate) redirects_held: bool,
    pub(crate) batch: &'a mut Batch,
    pub(crate) out: &'a mut Replies,
    /// The clock is read once for the whole turn.
    pub(crate) now: Time,
    pub(crate) next: NextStep,
    /// The units of work done so far. Decisions count only in a transaction, since the size of a
    /// read already bounds the others.
    pub(crate) work: usize,
    /// Whether `EXEC` is running the command, which must then reply at once.
    pub(crate) is_in_exec: bool,
}

impl Call<'_> {
    /// Adds a command that has just been parsed from `args`, which start with its name and key.
    #[inline]
    pub(super) fn add_to_batch(&mut self, command: CommandId, args: Args) {
        self.batch.commands.offer(command, args);
        self.push_to_batch(command, &args[1], &[]);
    }

    /// Adds a request that repeats a remembered command.
    #[inline(always)]
    pub(crate) fn add_repeat_to_batch(&mut self, command: CommandId, repeat: &TemplateMatch) {
        self.push_to_batch(command, repeat.key, repeat.id);
    }

    #[inline(always)]
    fn push_to_batch(&mut self, command: CommandId, key: &[u8], id: &[u8]) {
        self.batch.push(&self.node.store, command, key, id);
        if self.batch.is_full() {
            self.flush_batch();
        }
    }

    /// Makes the batch's decisions. This must precede any other reply, to keep replies in order.
    #[inline]
    pub(crate) fn flush_batch(&mut self) {
        self.batch
            .flush(&self.node.store, self.stats, self.now, self.out);
    }

    /// Counts work. Once the turn has done its share, it ends with the current request.
    pub(super) fn add_work(&mut self, units: usize) {
        self.work += units;
        if self.work >= TURN_UNITS && matches!(self.next, NextStep::Read) {
            self.next = NextStep::Yield;
        }
    }

    pub(crate) fn reply_error(&mut self, error: &ErrorReply) {
        self.flush_batch();
        self.stats.error_replies.add(1);
        self.out.error(error);
    }

    /// Refuses a write that a member of the first release could not replicate or take over.
    pub(super) fn check_upgraded(&self) -> CommandResult {
        if self.view.is_some_and(|view| view.has_first_release_member) {
            let detail =
                "ID, START, year and plain counters need every node of the cluster to be upgraded";
            return Err(ErrorReply::new(ErrorCode::UpgradeNeeded, detail));
        }
        Ok(())
    }

    /// The mode that `INFO` and `HELLO` report.
    pub(crate) fn mode(&self) -> &'static str {
        if self.shows_cluster() {
            "cluster"
        } else {
            "standalone"
        }
    }

    /// The forwarding port presents the node as a standalone server.
    pub(crate) fn shows_cluster(&self) -> bool {
        self.view.is_some() && self.forwarder.is_none()
    }

    /// The user, in a command that needs a login.
    pub(crate) fn user(&self) -> &Arc<User> {
        self.state.user().expect("the login was checked")
    }

    /// Whether this node serves a key. Outside a cluster, it serves every key.
    #[inline]
    pub(crate) fn serves_key(&self, key: &[u8]) -> bool {
        match self.view {
            Some(view) => view.route(slot_of(key)) == SlotRoute::Here,
            None => true,
        }
    }
}
