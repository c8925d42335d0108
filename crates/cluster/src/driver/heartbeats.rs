//! Times the heartbeats on one link. A heartbeat follows the changes made before it, so its round
//! trip is the follower's lag.

use std::collections::VecDeque;

const HEARTBEAT_INTERVAL_MS: u64 = 100;

#[derive(Default)]
pub(super) struct Heartbeats {
    next_due_ms: u64,
    /// When each unanswered heartbeat was queued, oldest first.
    unanswered: VecDeque<u64>,
    last_round_trip_ms: u64,
}

impl Heartbeats {
    pub(super) fn is_due(&self, now_ms: u64) -> bool {
        now_ms >= self.next_due_ms
    }

    pub(super) fn make_due(&mut self) {
        self.next_due_ms = 0;
    }

    pub(super) fn sent(&mut self, now_ms: u64) {
        self.unanswered.push_back(now_ms);
        self.next_due_ms = now_ms + HEARTBEAT_INTERVAL_MS;
    }

    pub(super) fn answered(&mut self, now_ms: u64) {
        if let Some(sent_at) = self.unanswered.pop_front() {
            self.last_round_trip_ms = now_ms - sent_at;
        }
    }

    pub(super) fn are_all_answered(&self) -> bool {
        self.unanswered.is_empty()
    }

    /// How long the peer takes to apply what is queued now.
    pub(super) fn lag_ms(&self, now_ms: u64) -> u64 {
        let oldest = self.unanswered.front().copied().unwrap_or(now_ms);
        self.last_round_trip_ms.max(now_ms - oldest)
    }
}
