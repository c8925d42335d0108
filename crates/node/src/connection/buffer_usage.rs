//! Shares the node's memory for buffers among its connections.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::shared::Shared;

/// Once all connections together buffer more than this, the node is full.
const MAX_NODE_BUFFERED_BYTES: usize = 128 << 20;
/// Unfinished input may always have this much, which is room for the largest transaction. So
/// clients that do not read cannot get another client's request refused.
const RESERVED_INPUT_BYTES: usize = 40 << 20;

/// A connection's part of the node's counts of buffered bytes. Dropping it takes that part off.
pub(super) struct BufferUsage<'a> {
    node: &'a Shared,
    input_bytes: usize,
    total_bytes: usize,
}

impl<'a> BufferUsage<'a> {
    pub(super) fn new(node: &'a Shared) -> BufferUsage<'a> {
        BufferUsage {
            node,
            input_bytes: 0,
            total_bytes: 0,
        }
    }

    #[inline]
    pub(super) fn set(&mut self, input_bytes: usize, reply_bytes: usize) {
        let total_bytes = input_bytes + reply_bytes;
        // Usually nothing is buffered, before or after.
        if total_bytes == 0 && self.total_bytes == 0 {
            return;
        }
        replace_part(&self.node.input_bytes, &mut self.input_bytes, input_bytes);
        replace_part(
            &self.node.buffered_bytes,
            &mut self.total_bytes,
            total_bytes,
        );
    }

    pub(super) fn is_node_full(&self) -> bool {
        self.node.buffered_bytes.load(Relaxed) > MAX_NODE_BUFFERED_BYTES
    }

    pub(super) fn has_no_room_for_input(&self) -> bool {
        self.is_node_full() && self.node.input_bytes.load(Relaxed) > RESERVED_INPUT_BYTES
    }

    /// The most unread replies that a connection may have now. It is half of what is free, so that
    /// clients that never read always leave room for the next one's pipeline.
    pub(super) fn share_for_replies(&self) -> usize {
        MAX_NODE_BUFFERED_BYTES.saturating_sub(self.node.buffered_bytes.load(Relaxed)) / 2
    }
}

impl Drop for BufferUsage<'_> {
    fn drop(&mut self) {
        self.set(0, 0);
    }
}

fn replace_part(total: &AtomicUsize, part: &mut usize, new_part: usize) {
    // A decrease wraps, and so does adding it.
    total.fetch_add(new_part.wrapping_sub(*part), Relaxed);
    *part = new_part;
}
