//! A queue that delivers in order, after a delay.

use std::collections::VecDeque;

struct InFlight<T> {
    arrives_at: u64,
    item: T,
}

pub(crate) struct Channel<T>(VecDeque<InFlight<T>>);

impl<T> Default for Channel<T> {
    fn default() -> Channel<T> {
        Channel(VecDeque::new())
    }
}

impl<T> Channel<T> {
    pub(crate) fn send(&mut self, item: T, arrives_at: u64) {
        self.0.push_back(InFlight { arrives_at, item });
    }

    /// The next item, if it has arrived.
    pub(crate) fn peek(&self, now: u64) -> Option<&T> {
        let next = self.0.front()?;
        if next.arrives_at > now {
            return None;
        }
        Some(&next.item)
    }

    /// Takes the next item, if it has arrived.
    pub(crate) fn receive(&mut self, now: u64) -> Option<T> {
        let next = self.0.pop_front_if(|next| next.arrives_at <= now)?;
        Some(next.item)
    }
}
