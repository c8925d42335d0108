//! The background thread that reclaims expired keys, a shard at a time, with or without traffic.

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
/// After a sweep, a shard is skipped for this long for each key left in it. This keeps the sweeper
/// to about 1% of a core, however many keys there are.
const DELAY_PER_KEY: Duration = Duration::from_micros(500);
/// How long a shard keeps its last page after a sweep. Without the delay, a trickle of short-lived
/// keys would map and unmap a page for each key.
const LAST_PAGE_DELAY: Duration = Duration::from_secs(2);

/// A thread that reclaims a store's expired keys and keeps its clock current, until it is dropped.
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
            .spawn(move || run(&store, &clock, &stop_signal))?;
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

fn run(store: &Store, clock: &Clock, stop_signal: &Receiver<()>) {
    let mut schedules = vec![Schedule::starting_at(Instant::now()); store.shard_count()];
    while !is_stopped_within(stop_signal, PASS_INTERVAL) {
        clock.catch_up(SystemTime::now());
        let mut slice_start = Instant::now();
        let mut now = clock.now();
        for (index, schedule) in schedules.iter_mut().enumerate() {
            if slice_start < schedule.next_visit {
                continue;
            }
            store
                .shards()
                .update(index, now, |shard| schedule.visit(shard, slice_start));

            let worked = slice_start.elapsed();
            if worked > TIME_SLICE {
                if is_stopped_within(stop_signal, worked.min(PASS_INTERVAL) * PAUSE_FACTOR) {
                    return;
                }
                slice_start = Instant::now();
                now = clock.now();
            }
        }
    }
}

/// Waits for the stop signal for up to `timeout`, and returns whether it came.
fn is_stopped_within(stop_signal: &Receiver<()>, timeout: Duration) -> bool {
    stop_signal.recv_timeout(timeout) != Err(RecvTimeoutError::Timeout)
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

    fn visit(&mut self, shard: &mut Shard, visited_at: Instant) {
        if shard.may_have_expired() {
            expiry::sweep(shard);
            self.next_visit = visited_at + DELAY_PER_KEY * shard.table().len() as u32;
            self.keep_last_page_until = visited_at + LAST_PAGE_DELAY;
        }
        let may_free_last_page = visited_at >= self.keep_last_page_until;
        shard.compact_if(|occupancy| {
            let has_several_pages = occupancy.written_bytes > PAGE_BYTES;
            (has_several_pages || may_free_last_page) && occupancy.needs_compaction()
        });
    }
}
