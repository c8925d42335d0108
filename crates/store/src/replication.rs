//! What a cluster does with a shard: drain its changes, copy it, and review the keys that it holds.

use tollgate_core::Time;

use crate::blocks;
use crate::chunk::ChangeFormat;
use crate::record::Flag;
use crate::save::{save_deletion, save_delta, save_record};
use crate::save_log::LogEntries;
use crate::shard::{Removal, Shard};

/// A review compacts a shard if over one byte in this many is dead.
const REVIEW_COMPACTS_ONE_IN: usize = 64;
/// One change in this many is considered for being sent as a whole key.
const RESEND_CHECK_ONE_IN: usize = 32;

/// Receives saved keys, to send them to other nodes.
pub trait Sink {
    /// Whether keys in this slot are wanted.
    fn wants(&self, slot: u16) -> bool;
    /// The newest format that every receiver of this slot reads.
    fn format(&self, slot: u16) -> ChangeFormat;
    /// Receives one key, encoded as it would be in a chunk taken at `at`.
    fn push(&mut self, slot: u16, at: Time, saved: &[u8]);
}

/// What [`Store::review`](crate::Store::review) does with a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Review {
    /// Leaves it.
    Keep,
    /// Marks it as stale, until it is next loaded.
    MarkStale,
    /// Removes it. The replicas are not sent the removal.
    Drop,
    /// Removes it as a command would, so the replicas are sent the removal.
    Delete,
}

/// Gives `sink` the keys that have been deleted or changed since the last call.
pub(crate) fn drain_changes(shard: &mut Shard, sink: &mut impl Sink, buffer: &mut Vec<u8>) {
    if !shard.change_log().is_enabled() {
        return;
    }
    // Deletions go first, because a deleted key may have been created again.
    for key in shard.take_deleted() {
        buffer.clear();
        save_deletion(&key, buffer);
        sink.push(shard.change_log().slot_of(&key), shard.now(), buffer);
    }
    for offset in shard.take_changed() {
        let record = shard.table().record(offset);
        if record.has_flag(Flag::Dead) || !record.has_flag(Flag::Changed) {
            continue;
        }
        let slot = shard.change_log().slot_of(record.key());
        if sink.wants(slot) {
            buffer.clear();
            save_change(shard, offset, sink.format(slot), buffer);
            sink.push(slot, shard.now(), buffer);
        }
        shard.mark_sent(offset);
    }
    if let Some(changed_parts) = shard.change_log_mut().changed_parts() {
        changed_parts.clear();
    }
}

/// Appends what the replicas need of the changed record at `offset`.
fn save_change(shard: &mut Shard, offset: usize, format: ChangeFormat, out: &mut Vec<u8>) {
    let entries = match format {
        ChangeFormat::V1 => LogEntries::Unsent,
        ChangeFormat::V2 if is_due_for_resend(shard, offset) => LogEntries::All,
        ChangeFormat::V2 => {
            if let Some(changed) = shard.take_changed_parts_at(offset) {
                save_delta(shard, shard.table().record(offset), &changed, out);
                return;
            }
            LogEntries::Unsent
        }
    };
    save_record(shard, shard.table().record(offset), format, entries, out);
}

/// Whether to send the whole key, which heals a replica that has evicted it.
///
/// A key with n cells, entries and reservations is sent once in about n changes, so that on average each
/// change pays for one of them. Drawing lots needs no count in the record.
fn is_due_for_resend(shard: &mut Shard, offset: usize) -> bool {
    // Most changes stop here, without the key being measured.
    if !shard.change_log_mut().draw_one_in(RESEND_CHECK_ONE_IN) {
        return false;
    }
    let mut size: usize = 0;
    for (_, cell) in shard.table().record(offset).cells() {
        size += 1 + blocks::item_count(shard.side(), &cell, shard.now());
    }
    shard
        .change_log_mut()
        .draw_one_in(size.div_ceil(RESEND_CHECK_ONE_IN))
}

/// Gives `sink` the whole of every key that it wants.
pub(crate) fn copy(shard: &Shard, sink: &mut impl Sink, buffer: &mut Vec<u8>) {
    for record in shard.table().records() {
        let slot = shard.change_log().slot_of(record.key());
        if sink.wants(slot) && record.is_live(shard.now()) {
            buffer.clear();
            save_record(shard, record, sink.format(slot), LogEntries::All, buffer);
            sink.push(slot, shard.now(), buffer);
        }
    }
}

/// Does to each key what `choose` says, given the key's slot and whether it is marked as stale.
pub(crate) fn review(shard: &mut Shard, choose: impl Fn(u16, bool) -> Review) {
    let mut next_offset = 0;
    while let Some(record) = shard.table().next_record(next_offset) {
        next_offset = record.end_offset();
        let slot = shard.change_log().slot_of(record.key());
        match choose(slot, record.has_flag(Flag::Stale)) {
            Review::Keep => {}
            Review::MarkStale => shard.mark_stale(record.offset()),
            Review::Drop => shard.remove(record.offset(), Removal::Dropped),
            Review::Delete => shard.remove(record.offset(), Removal::Deleted),
        }
    }
    // A node judges its room by the store's memory, so it cannot wait for the sweeper.
    shard.compact_if(|occupancy| occupancy.has_dead_share(REVIEW_COMPACTS_ONE_IN));
}
