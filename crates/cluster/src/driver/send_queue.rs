//! The frames that wait to be sent on one link.

use std::collections::VecDeque;

use super::fault::LinkFault;

/// A follower that is further behind than this gets a new link, and a full copy.
const MAX_QUEUED_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(super) struct SendQueue {
    /// Each entry holds one or more whole frames.
    frames: VecDeque<Vec<u8>>,
    queued_bytes: usize,
    has_overflowed: bool,
}

impl SendQueue {
    pub(super) fn push(&mut self, frames: Vec<u8>) {
        // Once a frame has been dropped, no later one may be sent.
        if self.has_overflowed || self.queued_bytes > MAX_QUEUED_BYTES {
            self.has_overflowed = true;
            return;
        }
        self.queued_bytes += frames.len();
        self.frames.push_back(frames);
    }

    pub(super) fn pop(&mut self) -> Option<Vec<u8>> {
        let frames = self.frames.pop_front()?;
        self.queued_bytes -= frames.len();
        Some(frames)
    }

    pub(super) fn check(&self) -> Result<(), LinkFault> {
        if self.has_overflowed {
            return Err(LinkFault::TooFarBehind);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_sent_after_a_dropped_frame() {
        let mut queue = SendQueue::default();
        queue.push(vec![0; MAX_QUEUED_BYTES + 1]);
        assert_eq!(queue.check(), Ok(()));
        queue.push(b"dropped".to_vec());
        queue.pop().unwrap();

        queue.push(b"later".to_vec());
        assert_eq!(queue.pop(), None);
        assert_eq!(queue.check(), Err(LinkFault::TooFarBehind));
    }
}
