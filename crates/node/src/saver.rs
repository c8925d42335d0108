//! The thread that saves snapshots: at an interval, on request, and when the node stops.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, UNIX_EPOCH};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tollgate_protocol::ErrorReply;

use crate::data_dir::DataDir;
use crate::error::Error;

/// The time from the start of one snapshot to the start of the next.
pub(crate) const SAVE_INTERVAL: Duration = Duration::from_secs(30);
/// The least time from the end of a slow snapshot to the start of the next.
const MIN_GAP: Duration = Duration::from_secs(5);
/// Saving alternates between these. The pauses let a worker go first that shares the core, or
/// that waits for a shard.
const WORK_SLICE: Duration = Duration::from_micros(200);
const PAUSE: Duration = Duration::from_micros(600);

#[derive(Clone, Copy, Default)]
pub(crate) struct SaveStats {
    pub(crate) succeeded: u64,
    pub(crate) failed: u64,
    pub(crate) last_failed: bool,
    pub(crate) last_success_unix_s: u64,
    pub(crate) last_duration: Duration,
}

impl SaveStats {
    fn record(&mut self, result: &Result<(), Error>, duration: Duration) {
        self.last_failed = result.is_err();
        self.last_duration = duration;
        if result.is_ok() {
            self.succeeded += 1;
            self.last_success_unix_s = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        } else {
            self.failed += 1;
        }
    }
}

/// Takes the result of a snapshot to whoever asked for it.
type Waiter = oneshot::Sender<Result<(), ErrorReply>>;

enum Message {
    Save(Waiter),
    SaveAndStop,
    Stop,
}

/// Asks the saver's thread for a snapshot.
pub(crate) struct Saver {
    sender: mpsc::Sender<Message>,
    stats: Arc<Mutex<SaveStats>>,
}

impl Saver {
    pub(crate) fn start(data_dir: DataDir) -> io::Result<(Saver, SaverThread)> {
        let (sender, receiver) = mpsc::channel();
        let stats = Arc::<Mutex<SaveStats>>::default();
        let saver = Saver {
            sender: sender.clone(),
            stats: stats.clone(),
        };
        let thread = std::thread::Builder::new()
            .name("saver".into())
            .spawn(move || run(&data_dir, &receiver, &stats))?;
        let thread = SaverThread {
            sender,
            thread: Some(thread),
        };
        Ok((saver, thread))
    }

    /// Asks for a snapshot, whether or not the future is awaited. The future resolves when a
    /// snapshot that started after this call is on disk.
    pub(crate) fn save(&self) -> impl Future<Output = Result<(), ErrorReply>> + use<> {
        let (waiter, result) = oneshot::channel();
        let _ = self.sender.send(Message::Save(waiter));
        async {
            match result.await {
                Ok(result) => result,
                Err(_) => Err(ErrorReply::generic("the node is stopping")),
            }
        }
    }

    pub(crate) fn stats(&self) -> SaveStats {
        *self.stats.lock()
    }
}

/// Ends the saver's thread when dropped, without a last snapshot.
pub(crate) struct SaverThread {
    sender: mpsc::Sender<Message>,
    thread: Option<JoinHandle<Result<(), Error>>>,
}

impl SaverThread {
    pub(crate) fn save_and_stop(mut self) -> Result<(), Error> {
        self.send_and_join(Message::SaveAndStop)
    }

    fn send_and_join(&mut self, message: Message) -> Result<(), Error> {
        let Some(thread) = self.thread.take() else {
            return Ok(());
        };
        let _ = self.sender.send(message);
        thread.join().expect("the saver does not panic")
    }
}

impl Drop for SaverThread {
    fn drop(&mut self) {
        let _ = self.send_and_join(Message::Stop);
    }
}

/// The saver's thread. It returns the result of the last snapshot, if it was asked for one.
fn run(
    data_dir: &DataDir,
    receiver: &mpsc::Receiver<Message>,
    stats: &Mutex<SaveStats>,
) -> Result<(), Error> {
    let mut next_save = Instant::now() + SAVE_INTERVAL;
    loop {
        let first = receiver.recv_timeout(next_save.saturating_duration_since(Instant::now()));
        // One snapshot serves all who are waiting for one.
        let mut waiters = Vec::new();
        let mut is_last = false;
        for message in first.into_iter().chain(receiver.try_iter()) {
            match message {
                Message::Save(waiter) => waiters.push(waiter),
                Message::SaveAndStop => is_last = true,
                Message::Stop => return Ok(()),
            }
        }

        let started = Instant::now();
        let result = if is_last {
            // The workers have stopped, so there is nobody to pause for.
            data_dir.save(|| {})
        } else {
            save_with_pauses(data_dir)
        };
        next_save = (started + SAVE_INTERVAL).max(Instant::now() + MIN_GAP);
        stats.lock().record(&result, started.elapsed());
        for waiter in waiters {
            let _ = waiter.send(result.as_ref().copied().map_err(ErrorReply::generic));
        }

        if is_last {
            return result;
        }
        match result {
            Ok(()) => tracing::debug!(took = ?started.elapsed(), "saved a snapshot"),
            Err(error) => tracing::error!("{error}; the previous snapshot stays"),
        }
    }
}

fn save_with_pauses(data_dir: &DataDir) -> Result<(), Error> {
    let mut slice_started = Instant::now();
    data_dir.save(|| {
        if slice_started.elapsed() > WORK_SLICE {
            std::thread::sleep(PAUSE);
            slice_started = Instant::now();
        }
    })
}
