//! Reclaims expired keys, a shard at a time, whether or not there is traffic.

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use tollgate_core::Time;

use crate::cell::Cell;
use crate::shard::Shard;
use crate::table::PAGE_BYTES;
use crate::{Clock, Store};

const ROUND: Duration = Duration::from_millis(100);
/// The most work between two rests, so that a busy worker on the same core is not kept waiting.
const STINT: Duration = Duration::from_micros(250);
/// How long a shard is left alone, for each key that a sweep found alive. It keeps the sweeper to
/// about 1% of a core however many keys there are.
const REST_PER_KEY: Duration = Duration::from_micros(500);
/// How long after an expiry a shard keeps a single page. Without this, a trickle of brief keys would
/// map and unmap a page for each.
const KEEP_PAGE: Duration = Duration::from_secs(2);

impl Shard {
    /// Reclaims what has expired.
    pub(crate) fn sweep(&mut self) {
        if self.now < self.next_expiry {
            return;
        }
        self.next_expiry = Time(u64::MAX);
        let mut next = 0;
        let mut stale_logs = Vec::new();
        while let Some(record) = self.table.next_record(next) {
            next = record.at + record.bytes().len();
            let expires_at = record.expires_at();
            if expires_at <= self.now {
                self.discard(record.at);
                self.expired += 1;
                continue;
            }
            self.next_expiry = self.next_expiry.min(expires_at);
            // Other expired cells are small, and likely to be used again.
            for (at, cell) in record.cells().filter(|(_, cell)| cell.history() != 0) {
                if cell.is_live(self.now) {
                    self.next_expiry = self.next_expiry.min(cell.parts.expires_at);
                } else {
                    self.histories.take(cell.history());
                    stale_logs.push(at);
                }
            }
        }
        for at in stale_logs {
            Cell::erase(self.table.bytes_mut(at));
        }
    }

    fn tidy(&mut self) {
        if self.table.is_wasteful() {
            self.table.rebuild(0);
            self.histories.shrink();
        }
    }
}

impl Store {
    /// Reclaims what has expired in one shard. If anything may have, it gives the keys that are left.
    fn sweep_shard(&self, index: usize, now: Time, is_quiet: bool) -> Option<usize> {
        self.in_shard(index, now, |shard| {
            let due = shard.now >= shard.next_expiry;
            shard.sweep();
            if (is_quiet && !due) || shard.table.resident_bytes() > PAGE_BYTES {
                shard.tidy();
            }
            due.then(|| shard.table.len())
        })
    }

    /// Reclaims all that has expired, at once.
    pub fn sweep(&self, now: Time) {
        for index in 0..self.shards.len() {
            self.in_shard(index, now, |shard| {
                shard.sweep();
                shard.tidy();
            });
        }
    }
}

/// A thread that reclaims a store's expired keys and keeps its clock current, until it is dropped.
pub struct Sweeper {
    running: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Sweeper {
    /// Starts the thread.
    pub fn start(store: Arc<Store>, clock: Arc<Clock>) -> std::io::Result<Sweeper> {
        let (stop, stopped) = mpsc::channel();
        let rest = move |time| stopped.recv_timeout(time) == Err(mpsc::RecvTimeoutError::Timeout);
        let thread = std::thread::Builder::new()
            .name("sweeper".into())
            .spawn(move || run(&store, &clock, rest))?;
        Ok(Sweeper {
            running: Some((stop, thread)),
        })
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// `rest` sleeps, and says whether to go on.
fn run(store: &Store, clock: &Clock, rest: impl Fn(Duration) -> bool) {
    // When each shard is next looked at, and when it may give up its last page.
    let mut times = vec![[Instant::now(); 2]; store.shards.len()];
    while rest(ROUND) {
        clock.catch_up(SystemTime::now());
        let (mut stint_start, mut now) = (Instant::now(), clock.now());
        for (index, [due, quiet]) in times.iter_mut().enumerate() {
            if *due > stint_start {
                continue;
            }
            if let Some(alive) = store.sweep_shard(index, now, *quiet <= stint_start) {
                (*due, *quiet) = (
                    stint_start + REST_PER_KEY * alive as u32,
                    stint_start + KEEP_PAGE,
                );
            }
            let worked = stint_start.elapsed();
            if worked > STINT {
                if !rest(worked.min(ROUND) * 3) {
                    return;
                }
                (stint_start, now) = (Instant::now(), clock.now());
            }
        }
    }
}
