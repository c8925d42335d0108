//! A runtime, and the thread that runs it.
//!
//! To wake another thread costs about as much as a round trip to a node. So while blocking calls
//! keep coming, the thread stands aside, and each caller runs the runtime for the length of its call.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{io, mem};

use parking_lot::Mutex;
use tokio::runtime::{Builder, EnterGuard, Runtime};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use crate::{Error, forks, logs};

/// The thread takes the runtime back when no blocking call has begun for this long.
const STAND_ASIDE: Duration = Duration::from_millis(5);

pub(crate) struct Driver {
    runtime: Runtime,
    fork_generation: u64,
    thread: OnceLock<Thread>,
    is_thread_driving: AtomicBool,
    /// Asks the thread to stand aside.
    handover: Notify,
    /// How many blocking calls there have ever been.
    blocking_calls: AtomicU64,
    /// The tasks that are under way and have no caller to run them.
    tasks: AtomicUsize,
}

impl Driver {
    /// The one that has this process's connections to nodes.
    pub(crate) fn for_store() -> Result<&'static Driver, Error> {
        static CURRENT: Mutex<Option<&Driver>> = Mutex::new(None);
        Driver::of_this_process(&CURRENT, "tollgate-store")
    }

    /// The one that loads rules, which can take seconds and must hold up no decision.
    pub(crate) fn for_rules() -> Result<&'static Driver, Error> {
        static CURRENT: Mutex<Option<&Driver>> = Mutex::new(None);
        Driver::of_this_process(&CURRENT, "tollgate-rules")
    }

    /// Whether it was started before a fork, by another process.
    pub(crate) fn is_inherited(&self) -> bool {
        self.fork_generation != forks::generation()
    }

    /// Lets the caller's thread use timers and start tasks.
    pub(crate) fn enter(&self) -> EnterGuard<'_> {
        self.runtime.enter()
    }

    /// Drops a value whose drop may start work on the runtime. An inherited one is leaked.
    pub(crate) fn discard<T>(&self, value: T) {
        if self.is_inherited() {
            mem::forget(value);
        } else {
            let _runtime = self.enter();
            drop(value);
        }
    }

    pub(crate) fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.blocking_calls.fetch_add(1, SeqCst);
        if self.is_thread_driving.load(SeqCst) && self.tasks.load(SeqCst) == 0 {
            self.handover.notify_one();
        }
        self.runtime.block_on(work)
    }

    pub(crate) fn spawn(
        &'static self,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> JoinHandle<()> {
        let counted = CountedTask::new(self);
        if !self.is_thread_driving.load(SeqCst)
            && let Some(thread) = self.thread.get()
        {
            thread.unpark();
        }
        self.runtime.spawn(async move {
            work.await;
            drop(counted);
        })
    }

    fn of_this_process(
        current: &Mutex<Option<&'static Driver>>,
        thread_name: &str,
    ) -> Result<&'static Driver, Error> {
        let mut current = current.lock();
        if let Some(driver) = *current
            && !driver.is_inherited()
        {
            return Ok(driver);
        }
        logs::collect();
        let driver = Driver::start(thread_name).map_err(|error| {
            Error::Internal(format!("cannot start the limiter's thread: {error}"))
        })?;
        *current = Some(driver);
        Ok(driver)
    }

    fn start(thread_name: &str) -> io::Result<&'static Driver> {
        forks::watch()?;
        let driver: &Driver = Box::leak(Box::new(Driver {
            runtime: Builder::new_current_thread().enable_all().build()?,
            fork_generation: forks::generation(),
            thread: OnceLock::new(),
            is_thread_driving: AtomicBool::new(false),
            handover: Notify::new(),
            blocking_calls: AtomicU64::new(0),
            tasks: AtomicUsize::new(0),
        }));
        let builder = thread::Builder::new().name(thread_name.into());
        let handle = builder.spawn(|| driver.run())?;
        driver.thread.get_or_init(|| handle.thread().clone());
        Ok(driver)
    }

    fn run(&self) {
        loop {
            self.is_thread_driving.store(true, SeqCst);
            self.runtime.block_on(self.handover.notified());
            self.is_thread_driving.store(false, SeqCst);
            self.stand_aside();
        }
    }

    fn stand_aside(&self) {
        while self.tasks.load(SeqCst) == 0 {
            let calls_before = self.blocking_calls.load(SeqCst);
            thread::park_timeout(STAND_ASIDE);
            if self.blocking_calls.load(SeqCst) == calls_before {
                return;
            }
        }
    }
}

/// Counts a task until it ends or is aborted.
struct CountedTask(&'static Driver);

impl CountedTask {
    fn new(driver: &'static Driver) -> CountedTask {
        driver.tasks.fetch_add(1, SeqCst);
        CountedTask(driver)
    }
}

impl Drop for CountedTask {
    fn drop(&mut self) {
        self.0.tasks.fetch_sub(1, SeqCst);
    }
}
