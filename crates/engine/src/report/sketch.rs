//! The most active clients of a stream of requests, in bounded memory.
//!
//! Counts are exact until the sketch is full. It then drops its less active half, so a count is
//! never too high, and one-off clients displace only each other.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use ahash::AHashMap;
use tollgate_rules::RequestClient;

const MAX_CLIENTS: usize = 4096;
const MAX_REASONS_PER_CLIENT: usize = 32;

/// The hash of a client. It has a random seed, so a caller cannot choose one that collides.
pub(super) type ClientKey = u64;
/// The hash of an outcome, with its rule and policy.
pub(super) type ReasonKey = u64;

pub(super) struct ClientCounts {
    pub(super) client: RequestClient,
    /// What the clients are ranked by.
    requests: u64,
    pub(super) by_reason: Vec<(ReasonKey, u64)>,
}

impl ClientCounts {
    pub(super) fn add(&mut self, reason: ReasonKey, count: u64) {
        if let Some((_, sum)) = self.by_reason.iter_mut().find(|(key, _)| *key == reason) {
            *sum += count;
        } else if self.by_reason.len() < MAX_REASONS_PER_CLIENT {
            self.by_reason.push((reason, count));
        }
    }
}

#[derive(Default)]
pub(super) struct Sketch {
    clients: AHashMap<ClientKey, ClientCounts>,
}

impl Sketch {
    /// Counts one request, and gives the counts to which its reasons are to be added.
    pub(super) fn count(&mut self, key: ClientKey, client: &RequestClient) -> &mut ClientCounts {
        if self.clients.len() >= MAX_CLIENTS {
            self.keep_most_active(MAX_CLIENTS / 2);
        }
        let counts = self.clients.entry(key).or_insert_with(|| ClientCounts {
            client: client.to_bounded(),
            requests: 0,
            by_reason: Vec::new(),
        });
        counts.requests += 1;
        counts
    }

    /// Adds another thread's sketch. Nothing is dropped, so that the ranking is by the sums.
    pub(super) fn merge(&mut self, other: Sketch) {
        if self.clients.is_empty() {
            *self = other;
            return;
        }
        for (key, counts) in other.clients {
            match self.clients.entry(key) {
                Entry::Vacant(entry) => {
                    entry.insert(counts);
                }
                Entry::Occupied(mut entry) => {
                    let sum = entry.get_mut();
                    sum.requests += counts.requests;
                    for (reason, count) in counts.by_reason {
                        sum.add(reason, count);
                    }
                }
            }
        }
    }

    /// Up to `count` clients, the most active first.
    pub(super) fn into_most_active(mut self, count: usize) -> Vec<ClientCounts> {
        self.keep_most_active(count);
        let mut clients: Vec<_> = self.clients.into_values().collect();
        clients.sort_unstable_by_key(|counts| Reverse(counts.requests));
        clients
    }

    fn keep_most_active(&mut self, count: usize) {
        if self.clients.len() <= count {
            return;
        }
        // Each sketch breaks ties in a new way, so that no client loses them in every report.
        let hasher = self.clients.hasher().clone();
        let rank = |key: ClientKey, counts: &ClientCounts| {
            (Reverse(counts.requests), hasher.hash_one(key))
        };
        let clients = self.clients.iter();
        let mut ranks: Vec<_> = clients.map(|(key, counts)| rank(*key, counts)).collect();
        let first_dropped = *ranks.select_nth_unstable(count).1;
        self.clients
            .retain(|key, counts| rank(*key, counts) < first_dropped);
    }
}
