//! The background thread that reclaims expired keys and adds shards, a shard at a time, with or
//! without traffic.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use crate::clock::Clock;
use crate::expiry;
use crate::mapping::PAGE_BYTES;
use crate::shard::Shard;
use crate::store::Store;

/// The pause between two passes over the shards.
const PASS_INTERVAL: Duration = Duration::from_millis(100);
/// The most work between two pauses, so that a worker on the same core is not kept waiting.
const TIME_SLICE: Duration = Duration::from_micros(250);
/// The pause after a time slice is this many times as long as the slice.
const PAUSE_FACTOR: u32 = 3;
/// After a sweep, a shard is skipped for this long for each key in the store. This keeps the sweeper
/// to about 1% of a core, however many keys there are.
const DELAY_PER_KEY: Duration = Duration::from_micros(1);
/// How long a shard keeps its last page after a sweep, or after it could last have freed it. Without
/// the delay, a trickle of short-lived keys or reservations would map and unmap a page for each.
const LAST_PAGE_DELAY: Duration = Duration::from_secs(2);

/// A thread that reclaims a store's expired keys, adds shards as it grows, and keeps its clock
/// current, until it is dropped.
pub struct Sweeper {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Sweeper {
    /// Starts the thread.
    pub fn start(store: Arc<Store>, clock: Arc<Clock>) -> std::io::Result<Sweeper> {
        let (stop, stop_signal) = mpsc::channel();
        let thread = std::thread::Builder::new()
            .name("sweeper".into())
            .spawn(move || {
                let _stopped = run(&store, &clock, stop_signal);
            })?;
        Ok(Sweeper {
            stop,
            thread: Some(thread),
        })
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        // These fail only if the thread has panicked, which it has already reported.
        let _ = self.stop.send(());
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn run(store: &Store, clock: &Clock, stop_signal: Receiver<()>) -> ControlFlow<()> {
    let mut pacer = Pacer {
        stop_signal,
        slice_start: Instant::now(),
    };
    let mut schedules = Vec::new();
    loop {
        pacer.pause(PASS_INTERVAL)?;
        clock.catch_up(SystemTime::now());
        while store.needs_more_shards() {
            store.add_shard();
            pacer.pause_if_due()?;
        }

        let shard_count = store.shard_count();
        schedules.resize(shard_count, Schedule::starting_at(pacer.slice_start));
        for (index, schedule) in schedules.iter_mut().enumerate() {
            if pacer.slice_start >= schedule.next_visit {
                store.shards().update(index, clock.now(), |shard| {
                    schedule.visit(shard, shard_count, pacer.slice_start);
                });
                pacer.pause_if_due()?;
            }
        }
    }
}

/// Divides the work into time slices. Each method breaks if the stop signal comes.
struct Pacer {
    stop_signal: Receiver<()>,
    slice_start: Instant,
}

impl Pacer {
    fn pause(&mut self, duration: Duration) -> ControlFlow<()> {
        if self.stop_signal.recv_timeout(duration) != Err(RecvTimeoutError::Timeout) {
            return ControlFlow::Break(());
        }
        self.slice_start = Instant::now();
        ControlFlow::Continue(())
    }

    fn pause_if_due(&mut self) -> ControlFlow<()> {
        let worked = self.slice_start.elapsed();
        if worked > TIME_SLICE {
            self.pause(worked.min(PASS_INTERVAL) * PAUSE_FACTOR)?;
        }
        ControlFlow::Continue(())
    }
}

/// When the sweeper may work on one shard.
#[derive(Clone)]
struct Schedule {
    next_visit: Instant,
    keep_last_page_until: Instant,
}

impl Schedule {
    fn starting_at(start: Instant) -> Schedule {
        Schedule {
            next_visit: start,
            keep_last_page_until: start,
        }
    }

    fn visit(&mut self, shard: &mut Shard, shard_count: usize, visited_at: Instant) {
        if shard.may_have_expired() {
            expiry::sweep(shard);
            let keys_in_store = shard.table().len() * shard_count;
            self.next_visit = visited_at + DELAY_PER_KEY.mul_f64(keys_in_store as f64);
            self.keep_last_page_until = visited_at + LAST_PAGE_DELAY;
        }
        let may_free_last_page = visited_at >= self.keep_last_page_until;
        if may_free_last_page {
            self.keep_last_page_until = visited_at + LAST_PAGE_DELAY;
        }
        shard.compact_if(|occupancy| {
            let has_several_pages = occupancy.written_bytes > PAGE_BYTES;
            (has_several_pages || may_free_last_page) && occupancy.needs_compaction()
        });
    }
}
