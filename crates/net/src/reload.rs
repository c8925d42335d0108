//! Loads a value from files, and again when they change or a reload is requested.
//!
//! A file is polled by its path. Unlike a watch on the file itself, that sees a write in place, a
//! rename over it and a swapped symbolic link alike.

mod contents;
mod requests;
mod version;

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, gauge};

use self::contents::{read_replaced_version, read_version};
use self::requests::ReloadRequests;
pub use self::requests::request_reload;
pub use self::version::FileVersion;
use self::version::{Versions, versions_of};
use crate::live::{Live, Publisher};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A file that has changed in this many polls in a row may never come to rest.
const RESTLESS_POLLS: u32 = 2;
const RELOADS: &str = "tollgate_file_reloads_total";
const FAULTY: &str = "tollgate_file_faulty";

/// A value that is kept in files. For a fixed list of files, [`watch_files`] is shorter.
pub trait Watched: Send + 'static {
    /// The value, ready to use.
    type Value: Send + Sync + 'static;
    /// Why it cannot be used. It is logged, so it must name the file and hold no secret.
    type Error: Display;

    /// The file or folder that stands for the value in metrics and logs.
    fn path(&self) -> &Path;

    /// The files that the value is in just now.
    fn files(&self) -> Vec<PathBuf> {
        vec![self.path().into()]
    }

    /// Reads and checks the files.
    fn load(&self) -> Result<Self::Value, Self::Error>;

    /// A value that is all in the file at [`Watched::path`] can say so. It is then reloaded however
    /// often that file is replaced.
    fn as_single_file(&self) -> Option<&dyn SingleFile<Self::Value, Self::Error>> {
        None
    }

    /// Logs that a new value is in force.
    fn report_reloaded(&self, _value: &Self::Value) {
        tracing::info!("reloaded {}", self.path().display());
    }

    /// Logs that the files are faulty.
    fn report_refused(&self, error: &Self::Error) {
        tracing::error!("{error}; what was last loaded stays in force");
    }
}

/// A value that can be made from the contents of one file.
pub trait SingleFile<T, E> {
    /// How much of the file to read.
    fn max_bytes(&self) -> u64;

    /// Checks the contents.
    fn parse(&self, contents: Vec<u8>) -> Result<T, E>;
}

/// Loads a value, and keeps it current until it is dropped. A faulty change is logged once and
/// counted, and the old value stays. The metrics registry must be installed first.
pub fn watch<W: Watched>(watched: W) -> Result<Live<W::Value>, W::Error> {
    let requests = ReloadRequests::subscribe();
    let loaded = versions_of(watched.files());
    let live = Live::new(watched.load()?);
    start_metrics(watched.path());
    let watcher = Watcher {
        watched,
        publisher: live.publisher(),
        loaded,
        requests,
    };
    thread::Builder::new()
        .name("reload".into())
        .spawn(move || watcher.run())
        .expect("the system has room for a thread");
    Ok(live)
}

/// [Watches](watch) the value that `load` reads from `path` and `other_paths`.
pub fn watch_files<T: Send + Sync + 'static, E: Display>(
    path: &Path,
    other_paths: &[&Path],
    load: impl Fn() -> Result<T, E> + Send + 'static,
) -> Result<Live<T>, E> {
    let mut paths = vec![path.to_owned()];
    paths.extend(other_paths.iter().map(PathBuf::from));
    watch(FixedFiles { paths, load })
}

struct FixedFiles<F> {
    /// At least one.
    paths: Vec<PathBuf>,
    load: F,
}

impl<T, E, F> Watched for FixedFiles<F>
where
    T: Send + Sync + 'static,
    E: Display,
    F: Fn() -> Result<T, E> + Send + 'static,
{
    type Value = T;
    type Error = E;

    fn path(&self) -> &Path {
        &self.paths[0]
    }

    fn files(&self) -> Vec<PathBuf> {
        self.paths.clone()
    }

    fn load(&self) -> Result<T, E> {
        (self.load)()
    }
}

struct Watcher<W: Watched> {
    watched: W,
    publisher: Publisher<W::Value>,
    /// The files as they were when they were last loaded or refused.
    loaded: Versions,
    requests: ReloadRequests,
}

impl<W: Watched> Watcher<W> {
    fn run(mut self) {
        let mut restless_polls = 0;
        while self.publisher.has_readers() {
            let before = self.versions();
            let is_requested = self.requests.wait(POLL_INTERVAL);
            let now = self.versions();
            // A file that is being written can be valid and yet lack its end, so it must be at rest.
            let is_at_rest = now == before;
            restless_polls = if is_at_rest { 0 } else { restless_polls + 1 };
            if is_requested || (is_at_rest && now != self.loaded) {
                self.reload(now);
            } else if restless_polls >= RESTLESS_POLLS {
                self.reload_replaced_version();
            }
        }
    }

    fn reload(&mut self, versions: Versions) {
        if let Some(result) = self.load(&versions) {
            self.loaded = versions;
            self.apply(result);
        }
    }

    /// It gives `None` if the files changed while they were read.
    fn load(&self, versions: &Versions) -> Option<Result<W::Value, W::Error>> {
        let path = self.watched.path();
        if let Some(single) = self.watched.as_single_file()
            && let Some(Some(version)) = versions.get(path)
            && let Ok(file) = File::open(path)
            && let Some(contents) = read_version(&file, version, single.max_bytes())
        {
            // The file may change again while a large one is parsed.
            return Some(single.parse(contents));
        }
        let result = self.watched.load();
        (self.versions() == *versions).then_some(result)
    }

    fn reload_replaced_version(&mut self) {
        if let Some(single) = self.watched.as_single_file()
            && let Some(contents) = read_replaced_version(self.watched.path(), single.max_bytes())
        {
            let result = single.parse(contents);
            // The file's present version is still to be loaded.
            self.loaded = Versions::new();
            self.apply(result);
        }
    }

    fn apply(&self, result: Result<W::Value, W::Error>) {
        if !self.publisher.has_readers() {
            return;
        }
        let file = self.watched.path().display().to_string();
        gauge!(FAULTY, "file" => file.clone()).set(u8::from(result.is_err()));
        match result {
            Ok(value) => {
                let value = Arc::new(value);
                self.publisher.publish(value.clone());
                counter!(RELOADS, "file" => file, "outcome" => "applied").increment(1);
                self.watched.report_reloaded(&value);
            }
            Err(error) => {
                counter!(RELOADS, "file" => file, "outcome" => "failed").increment(1);
                self.watched.report_refused(&error);
            }
        }
    }

    fn versions(&self) -> Versions {
        versions_of(self.watched.files())
    }
}

/// Starts a file's metrics at 0, so that their first rise shows.
fn start_metrics(path: &Path) {
    describe_counter!(RELOADS, "Reloads of a file, applied or failed");
    describe_gauge!(FAULTY, "1 if the last reload of a file failed");
    let file = path.display().to_string();
    for outcome in ["applied", "failed"] {
        counter!(RELOADS, "file" => file.clone(), "outcome" => outcome).increment(0);
    }
    gauge!(FAULTY, "file" => file).set(0);
}
