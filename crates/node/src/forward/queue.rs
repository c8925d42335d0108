//! A connection's forwarded commands, and its replies in the order of their requests.
//!
//! The unanswered commands on one slot form a **chain**. Only the start of a chain is ever sent, so
//! a command that is redirected cannot be overtaken by a later one on the same key.

use std::collections::VecDeque;

use ahash::AHashMap;
use bytes::{Buf, Bytes, BytesMut};
use tokio::time::Instant;
use tollgate_protocol::{Replies, RespVersion};

use super::merge::{LocalResult, merge_parts, merge_transaction};
use super::reply;

/// No request is read while the queue holds this much, with the replies that it expects.
const MAX_QUEUE_BYTES: usize = 1 << 20;
/// What an empty queue keeps room for.
const KEPT_ENTRIES: usize = 64;

/// Counts a connection's forwarded commands.
pub(super) type EntryId = u64;

/// What the queue sets aside for a reply until it comes.
#[derive(Clone, Copy)]
pub(crate) enum ReplySize {
    Short = 64,
    /// Such as `RL.INSPECT`'s. Only 128 of these fit, which bounds what they can bring in.
    Long = 8 << 10,
}

/// What a forwarded request is to the client.
pub(crate) enum Shape {
    Command,
    /// One key of a command that spans slots.
    Part,
    LastPart,
    /// `MULTI`, this many commands, and `EXEC`.
    Transaction {
        command_count: usize,
        local_results: Vec<LocalResult>,
    },
}

pub(crate) struct Request<'a> {
    pub(crate) slot: u16,
    pub(crate) bytes: &'a [u8],
    pub(crate) version: RespVersion,
    pub(crate) shape: Shape,
    pub(crate) reply_size: ReplySize,
}

pub(super) struct Entry {
    pub(super) slot: u16,
    pub(super) request: Bytes,
    pub(super) version: RespVersion,
    pub(super) shape: Shape,
    /// When the turn that read it began.
    pub(super) arrived_at: Instant,
    /// The next command in its chain.
    pub(super) next: Option<EntryId>,
    /// Whether it must not be grouped with others.
    pub(super) goes_alone: bool,
    /// Whether an owner was sent it, and did not answer.
    pub(super) may_have_run: bool,
    /// How many of this node's own replies come just before its reply.
    local_replies_before: usize,
    /// What it adds to `Queue::entry_bytes`.
    bytes: usize,
    reply: Option<Bytes>,
}

#[derive(Default)]
pub(super) struct Queue {
    entries: VecDeque<Entry>,
    first_id: EntryId,
    entry_bytes: usize,
    /// The last command of each slot's chain.
    chain_ends: AHashMap<u16, EntryId>,
    /// The entries' requests are cut from this, which saves an allocation for each.
    request_buffer: BytesMut,
    /// This node's own replies that wait for their turn.
    local_replies: BytesMut,
    /// How many of those follow the last entry.
    trailing_local_replies: usize,
    /// The replies to the parts of one command, so far.
    parts: Vec<Bytes>,
    /// Every entry below this id has a finished reply waiting behind it.
    blocks_below: EntryId,
}

impl Queue {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn buffered_bytes(&self) -> usize {
        self.entry_bytes + self.local_replies.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.buffered_bytes() >= MAX_QUEUE_BYTES
    }

    #[inline]
    pub(super) fn has_chain(&self, slot: u16) -> bool {
        self.chain_ends.contains_key(&slot)
    }

    /// Whether later replies, or requests that cannot be read yet, wait for this command.
    pub(super) fn keeps_others_waiting(&self, id: EntryId) -> bool {
        id < self.blocks_below || self.is_full()
    }

    pub(super) fn oldest(&self) -> Option<&Entry> {
        self.entries.front()
    }

    #[inline]
    pub(super) fn entry(&mut self, id: EntryId) -> &mut Entry {
        &mut self.entries[(id - self.first_id) as usize]
    }

    /// Adds a command. Returns its id if it starts a chain, and so can be sent.
    #[inline]
    pub(super) fn push(&mut self, request: Request, arrived_at: Instant) -> Option<EntryId> {
        let id = self.next_id();
        let bytes = size_of::<Entry>() + request.bytes.len() + request.reply_size as usize;
        self.entry_bytes += bytes;
        self.request_buffer.extend_from_slice(request.bytes);
        self.entries.push_back(Entry {
            slot: request.slot,
            request: self.request_buffer.split().freeze(),
            version: request.version,
            goes_alone: matches!(request.shape, Shape::Transaction { .. }),
            may_have_run: false,
            shape: request.shape,
            arrived_at,
            next: None,
            local_replies_before: std::mem::take(&mut self.trailing_local_replies),
            bytes,
            reply: None,
        });
        let Some(previous) = self.chain_ends.insert(request.slot, id) else {
            return Some(id);
        };
        self.entry(previous).next = Some(id);
        None
    }

    /// Makes room for the requests in this much input.
    pub(super) fn reserve(&mut self, input_bytes: usize) {
        self.request_buffer.reserve(input_bytes);
    }

    /// Notes the place of a reply that this node gives. Its bytes come at the end of the turn.
    #[inline]
    pub(super) fn expect_local_reply(&mut self) {
        self.trailing_local_replies += 1;
        self.blocks_below = self.next_id();
    }

    pub(super) fn add_local_replies(&mut self, replies: &[u8]) {
        self.local_replies.extend_from_slice(replies);
    }

    /// Answers the first command of a chain, and returns the next.
    #[inline]
    pub(super) fn answer(&mut self, id: EntryId, reply: Bytes) -> Option<EntryId> {
        self.blocks_below = self.blocks_below.max(id);
        let entry = &mut self.entries[(id - self.first_id) as usize];
        entry.bytes += reply.len();
        self.entry_bytes += reply.len();
        entry.reply = Some(reply);
        if entry.next.is_none() {
            self.chain_ends.remove(&entry.slot);
        }
        entry.next
    }

    /// Moves replies to `out`, as far as the first command that has none yet.
    pub(super) fn take_finished(&mut self, out: &mut Replies) {
        while let Some(entry) = self.entries.front_mut() {
            let local_count = std::mem::take(&mut entry.local_replies_before);
            let local_len = reply::len_of(&self.local_replies, local_count);
            out.bytes
                .extend_from_slice(&self.local_replies[..local_len]);
            self.local_replies.advance(local_len);

            let Some(reply) = entry.reply.take() else {
                return;
            };
            match &entry.shape {
                Shape::Command => out.bytes.extend_from_slice(&reply),
                Shape::Part => self.parts.push(reply),
                Shape::LastPart => {
                    self.parts.push(reply);
                    merge_parts(&std::mem::take(&mut self.parts), out);
                }
                Shape::Transaction { local_results, .. } => {
                    merge_transaction(&reply, local_results, out);
                }
            }
            self.entry_bytes -= entry.bytes;
            self.entries.pop_front();
            self.first_id += 1;
        }
        out.bytes.extend_from_slice(&self.local_replies);
        self.trailing_local_replies = 0;
        self.free_memory();
    }

    /// An idle connection keeps almost nothing.
    fn free_memory(&mut self) {
        self.local_replies = BytesMut::new();
        self.request_buffer = BytesMut::new();
        self.entries.shrink_to(KEPT_ENTRIES);
        self.chain_ends.shrink_to(KEPT_ENTRIES);
    }

    #[inline]
    fn next_id(&self) -> EntryId {
        self.first_id + self.entries.len() as u64
    }
}
