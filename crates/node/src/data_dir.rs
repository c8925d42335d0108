//! The folder that holds a node's snapshot, and the thread that keeps it fresh.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, BufWriter, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant, UNIX_EPOCH};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tollgate_store::{Clock, Store};

use crate::{Error, snapshot};

const INTERVAL: Duration = Duration::from_secs(30);
const STINT: Duration = Duration::from_micros(200);
/// Flushing a large file all at once stalls the whole machine.
const SYNC_BYTES: u64 = 2 << 20;
const SNAPSHOT: &str = "tollgate.snapshot";
const PARTIAL: &str = "tollgate.snapshot.partial";
const LOCK: &str = "tollgate.lock";

/// How saving has gone.
#[derive(Clone, Copy, Default)]
pub(crate) struct Saves {
    pub(crate) succeeded: u64,
    pub(crate) failed: u64,
    pub(crate) last_failed: bool,
    pub(crate) last_success_unix_s: u64,
    pub(crate) last_duration: Duration,
}

pub(crate) struct DataDir {
    path: PathBuf,
    store: Arc<Store>,
    clock: Arc<Clock>,
    _lock: File,
}

impl DataDir {
    /// Takes the folder for this node alone, and loads its snapshot if it has one.
    pub(crate) fn open(
        path: &Path,
        store: Arc<Store>,
        clock: Arc<Clock>,
    ) -> Result<DataDir, Error> {
        let unusable = |error| Error::DataDir(path.into(), error);
        fs::create_dir_all(path).map_err(unusable)?;
        let lock = File::create(path.join(LOCK)).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::DataDirInUse(path.into()),
            TryLockError::Error(error) => unusable(error),
        })?;
        let file = path.join(SNAPSHOT);
        match File::open(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            opened => {
                let load = || snapshot::read_snapshot(BufReader::new(opened?), &store, &clock);
                load().map_err(|error| Error::Load(file, error))?;
                let stats = store.stats();
                tracing::info!(
                    keys = stats.keys,
                    evicted = stats.evicted,
                    "loaded the snapshot"
                );
            }
        }
        Ok(DataDir {
            path: path.into(),
            store,
            clock,
            _lock: lock,
        })
    }

    /// Writes a new snapshot beside the old, and only then puts it in its place.
    fn save(&self, mut rest: impl FnMut()) -> io::Result<()> {
        let partial = self.path.join(PARTIAL);
        let mut write = || {
            // Keys are often API keys or addresses.
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(true)
                .mode(0o600)
                .open(&partial)?;
            let mut synced = 0;
            snapshot::write(
                BufWriter::with_capacity(1 << 16, &file),
                &self.store,
                &self.clock,
                || {
                    rest();
                    let written = (&file).stream_position()?;
                    if written - synced < SYNC_BYTES {
                        return Ok(());
                    }
                    synced = written;
                    file.sync_data()
                },
            )?;
            file.sync_all()?;
            fs::rename(&partial, self.path.join(SNAPSHOT))?;
            File::open(&self.path)?.sync_all()
        };
        write().inspect_err(|_| _ = fs::remove_file(&partial))
    }
}

enum Order {
    Save(oneshot::Sender<Result<(), String>>),
    SaveAndStop,
    Stop,
}

/// Asks the saving thread for a snapshot.
pub(crate) struct Saver {
    orders: mpsc::Sender<Order>,
    saves: Arc<Mutex<Saves>>,
}

/// Ends the saving thread when dropped, without a last snapshot.
pub(crate) struct SaverThread {
    orders: mpsc::Sender<Order>,
    thread: Option<JoinHandle<Result<(), Error>>>,
}

impl Saver {
    pub(crate) fn start(dir: DataDir) -> io::Result<(Saver, SaverThread)> {
        let (orders, inbox) = mpsc::channel();
        let saver = Saver {
            orders: orders.clone(),
            saves: Arc::default(),
        };
        let saves = saver.saves.clone();
        let thread = std::thread::Builder::new()
            .name("saver".into())
            .spawn(move || run(&dir, &inbox, &saves))?;
        Ok((
            saver,
            SaverThread {
                orders,
                thread: Some(thread),
            },
        ))
    }

    /// Resolves when a snapshot that started after this call is on disk.
    pub(crate) fn save(&self) -> impl Future<Output = Result<(), String>> + use<> {
        let (done, outcome) = oneshot::channel();
        let _ = self.orders.send(Order::Save(done));
        async {
            outcome
                .await
                .unwrap_or_else(|_| Err("the node is stopping".into()))
        }
    }

    pub(crate) fn saves(&self) -> Saves {
        *self.saves.lock()
    }
}

impl SaverThread {
    pub(crate) fn save_and_stop(mut self) -> Result<(), Error> {
        self.end(Order::SaveAndStop)
    }

    fn end(&mut self, order: Order) -> Result<(), Error> {
        let _ = self.orders.send(order);
        self.thread.take().map_or(Ok(()), |thread| {
            thread.join().expect("the saver does not panic")
        })
    }
}

impl Drop for SaverThread {
    fn drop(&mut self) {
        let _ = self.end(Order::Stop);
    }
}

fn run(dir: &DataDir, inbox: &mpsc::Receiver<Order>, saves: &Mutex<Saves>) -> Result<(), Error> {
    let mut due = Instant::now() + INTERVAL;
    loop {
        let first = inbox
            .recv_timeout(due.saturating_duration_since(Instant::now()))
            .ok();
        // One snapshot serves all who are waiting for one.
        let orders: Vec<_> = first.into_iter().chain(inbox.try_iter()).collect();
        if orders.iter().any(|order| matches!(order, Order::Stop)) {
            return Ok(());
        }
        let last = orders
            .iter()
            .any(|order| matches!(order, Order::SaveAndStop));
        let started = Instant::now();
        let mut rested = started;
        // Short rests let a worker that shares this core, or waits for a shard, go first.
        let outcome = dir.save(|| {
            if !last && rested.elapsed() > STINT {
                std::thread::sleep(STINT * 3);
                rested = Instant::now();
            }
        });
        due = (started + INTERVAL).max(Instant::now() + INTERVAL / 6);
        saves.lock().note(outcome.is_ok(), started.elapsed());
        let outcome = outcome.map_err(|error| Error::Save(dir.path.clone(), error));
        for order in orders {
            if let Order::Save(done) = order {
                let _ = done.send(outcome.as_ref().map_err(Error::to_string).copied());
            }
        }
        match outcome {
            outcome if last => return outcome,
            Ok(()) => tracing::debug!(took = ?started.elapsed(), "saved a snapshot"),
            Err(error) => tracing::error!("{error}; the previous snapshot stays"),
        }
    }
}

impl Saves {
    fn note(&mut self, succeeded: bool, duration: Duration) {
        (self.last_failed, self.last_duration) = (!succeeded, duration);
        if succeeded {
            self.succeeded += 1;
            self.last_success_unix_s = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        } else {
            self.failed += 1;
        }
    }
}
