//! Loads files again when they change.
//!
//! A file is polled by its path. Unlike a watch on the file itself, that sees a write in place, a
//! rename over it and a swapped symbolic link alike.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io, thread};

use super::live::{Live, Publisher};
use crate::telemetry;

const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Rules that are kept in files.
pub trait Watched: Send + 'static {
    /// The rules, ready to use.
    type Rules: Send + Sync + 'static;
    /// Why they cannot be used.
    type Error: Display;

    /// The files that they are in just now.
    fn files(&self) -> Vec<PathBuf>;
    /// Reads and checks the files.
    fn load(&self) -> Result<Self::Rules, Self::Error>;
    /// How many rules there are, for the metrics.
    fn count(rules: &Self::Rules) -> usize;
}

/// Loads rules, and again whenever their files change, until they are dropped. A faulty change is
/// logged and counted, and the old rules stay. `no_thread` gives the error if polling cannot start.
pub fn watch<W: Watched>(
    watched: W,
    no_thread: impl FnOnce(io::Error) -> W::Error,
) -> Result<Live<W::Rules>, W::Error> {
    let versions = versions_of(&watched);
    let rules = watched.load()?;
    telemetry::rules_loaded(W::count(&rules));
    let live = Live::new(Arc::new(rules));
    let publisher = live.publisher();
    thread::Builder::new()
        .name("rules".into())
        .spawn(move || poll(&watched, versions, &publisher))
        .map_err(no_thread)?;
    Ok(live)
}

fn poll<W: Watched>(watched: &W, mut loaded: Versions, publisher: &Publisher<W::Rules>) {
    while publisher.has_readers() {
        let seen = versions_of(watched);
        thread::sleep(POLL_INTERVAL);
        // A file that is being written can be valid and yet lack its end, so it must be at rest.
        if seen == loaded || versions_of(watched) != seen {
            continue;
        }
        let result = watched.load();
        if versions_of(watched) != seen || !publisher.has_readers() {
            continue;
        }
        loaded = seen;
        match result {
            Ok(rules) => {
                let count = W::count(&rules);
                publisher.publish(Arc::new(rules));
                telemetry::rules_reloaded(count);
            }
            Err(error) => telemetry::rules_refused(&error),
        }
    }
}

/// A file that is listed but missing, such as a dangling link, counts too: it makes loading fail.
type Versions = BTreeMap<PathBuf, Option<FileVersion>>;

fn versions_of(watched: &impl Watched) -> Versions {
    let mut versions = Versions::new();
    for path in watched.files() {
        let version = FileVersion::of(&path);
        versions.insert(path, version);
    }
    versions
}

/// What changes when a file does, even if its length and time of modification are kept.
#[derive(PartialEq)]
pub(super) struct FileVersion {
    len: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: u64,
    /// When the inode last changed, in nanoseconds since the epoch.
    #[cfg(unix)]
    changed_ns: i128,
}

impl FileVersion {
    /// It is `None` if the file is missing.
    pub(super) fn of(path: &Path) -> Option<FileVersion> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let file = fs::metadata(path).ok()?;
        Some(FileVersion {
            len: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            inode: file.ino(),
            #[cfg(unix)]
            changed_ns: i128::from(file.ctime()) * 1_000_000_000 + i128::from(file.ctime_nsec()),
        })
    }
}
