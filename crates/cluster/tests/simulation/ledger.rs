//! What clients have been told, which every later answer must agree with.

use std::collections::BTreeMap;

use tollgate_cluster::Boot;

use crate::node::KEYS;

/// The most recent hits that a crash may lose.
const LOSABLE_MS: u64 = 250;

struct Write {
    at: u64,
    by: Boot,
    value: Option<u64>,
}

pub(crate) struct Ledger {
    writes: Vec<Vec<Write>>,
    /// When each node that failed did so.
    pub(crate) failures: BTreeMap<Boot, u64>,
}

impl Ledger {
    pub(crate) fn new() -> Ledger {
        Ledger {
            writes: (0..KEYS)
                .map(|_| {
                    vec![Write {
                        at: 0,
                        by: 0,
                        value: None,
                    }]
                })
                .collect(),
            failures: BTreeMap::new(),
        }
    }

    /// Notes that a key is now `heir`'s. If that fails, the last writes are its to lose, whoever took them.
    pub(crate) fn hand_over(&mut self, key: usize, heir: Boot) {
        let Some(failed_at) = self.failures.get(&heir) else {
            return;
        };
        self.writes[key]
            .iter_mut()
            .rev()
            .take_while(|write| write.at + LOSABLE_MS > *failed_at)
            .for_each(|write| write.by = heir);
    }

    /// Checks that a key's owner has its last write, or lacks only what a failure may lose.
    pub(crate) fn observe(&mut self, key: usize, value: Option<u64>) {
        while let Some(lost) = self.writes[key].pop_if(|write| write.value != value) {
            let excused = self
                .failures
                .get(&lost.by)
                .is_some_and(|failed_at| lost.at + LOSABLE_MS > *failed_at);
            assert!(
                excused,
                "key {key} holds {value:?}, not the {:?} that node {} wrote at {}",
                lost.value, lost.by, lost.at
            );
        }
    }

    pub(crate) fn record(&mut self, key: usize, value: Option<u64>, by: Boot, at: u64) {
        self.writes[key].push(Write { at, by, value });
    }
}
