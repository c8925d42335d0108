//! The start of a chain, as it is sent to an owner, and what the owner's replies say about it.
//!
//! An owner could redirect one command, gain the slot, and run the next. So several commands on one
//! slot go as a transaction, which an owner runs whole or not at all.

use bytes::Bytes;
use tollgate_protocol::{ErrorCode, moved_to};

use super::queue::{Entry, EntryId, Queue, Shape};
use super::reply;

const MAX_COMMANDS: usize = 256;
/// No further command joins a group of this size.
const MAX_BYTES: usize = 64 << 10;
const MULTI: &[u8] = b"*1\r\n$5\r\nMULTI\r\n";
const EXEC: &[u8] = b"*1\r\n$4\r\nEXEC\r\n";

pub(super) struct Group {
    pub(super) first: EntryId,
    /// How many of the chain's entries it has.
    pub(super) len: usize,
    pub(super) reply_count: usize,
}

pub(super) enum Outcome {
    /// A reply for each entry, end to end.
    Answered(Bytes),
    /// Nothing ran, because the node does not serve the slot. It may have said which does.
    NotServed { owner: Option<String> },
    /// Nothing ran, because the node refused one of the commands, or the transaction round them.
    Refused,
}

impl Group {
    /// Writes the commands that can go with `first`.
    #[inline]
    pub(super) fn write(queue: &mut Queue, first: EntryId, out: &mut Vec<u8>) -> Group {
        let entry = queue.entry(first);
        if !entry.goes_alone && entry.next.is_some() {
            return Group::write_several(queue, first, out);
        }
        let reply_count = match entry.shape {
            Shape::Command | Shape::Part | Shape::LastPart => {
                out.extend_from_slice(&entry.request);
                1
            }
            Shape::Transaction { command_count, .. } => {
                out.extend_from_slice(MULTI);
                out.extend_from_slice(&entry.request);
                out.extend_from_slice(EXEC);
                command_count + 2
            }
        };
        Group {
            first,
            len: 1,
            reply_count,
        }
    }

    fn write_several(queue: &mut Queue, first: EntryId, out: &mut Vec<u8>) -> Group {
        let version = queue.entry(first).version;
        let max_out_len = out.len() + MAX_BYTES;
        let mut len = 0;
        let mut next = Some(first);
        out.extend_from_slice(MULTI);
        while let Some(id) = next {
            let entry = queue.entry(id);
            let is_full = len == MAX_COMMANDS || out.len() >= max_out_len;
            if is_full || entry.goes_alone || entry.version != version {
                break;
            }
            out.extend_from_slice(&entry.request);
            len += 1;
            next = entry.next;
        }
        out.extend_from_slice(EXEC);
        Group {
            first,
            len,
            reply_count: len + 2,
        }
    }

    pub(super) fn for_each_entry(&self, queue: &mut Queue, mut visit: impl FnMut(&mut Entry)) {
        let mut next = Some(self.first);
        for _ in 0..self.len {
            let entry = queue.entry(next.expect("a group is a part of one chain"));
            visit(entry);
            next = entry.next;
        }
    }

    /// Takes this group's replies from the start of `replies`.
    #[inline]
    pub(super) fn read(&self, queue: &mut Queue, replies: &mut Bytes) -> Outcome {
        if self.reply_count == 1 {
            let reply = replies.split_to(reply::len_of(replies, 1));
            return not_served(&reply).unwrap_or(Outcome::Answered(reply));
        }
        let queueing = replies.split_to(reply::len_of(replies, self.reply_count - 1));
        let exec = replies.split_to(reply::len_of(replies, 1));
        let is_clients_own = matches!(queue.entry(self.first).shape, Shape::Transaction { .. });
        let results = reply::array(&exec);
        if results.is_none()
            && let Some(outcome) = reply::split(&queueing)
                .chain([&exec[..]])
                .find_map(not_served)
        {
            return outcome;
        }
        match results {
            _ if is_clients_own => Outcome::Answered(exec),
            Some(results) => Outcome::Answered(exec.slice_ref(results)),
            None => Outcome::Refused,
        }
    }
}

#[inline]
fn not_served(reply: &[u8]) -> Option<Outcome> {
    let error = reply::error(reply)?;
    let is_not_served = [ErrorCode::Moved, ErrorCode::ClusterDown].contains(&ErrorCode::of(error));
    is_not_served.then(|| Outcome::NotServed {
        owner: moved_to(error).map(str::to_owned),
    })
}
