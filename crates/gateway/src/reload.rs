//! Reads a rules file, and reads it again when it changes.
//!
//! The file is polled by its path. Unlike a watch on the file itself, that sees a write in place, a
//! rename over it and a swapped symbolic link alike.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tollgate_net::Swap;
use tollgate_rules::{MAX_FILE_BYTES, RuleSet, RulesError, Visibility};

use crate::{Rules, telemetry};

const POLL: Duration = Duration::from_millis(200);

/// Why a rules file cannot be used.
///
/// ```
/// # use tollgate_gateway::{LoadError, Rules};
/// assert!(matches!(Rules::watch("missing.toml"), Err(LoadError::Unreadable(..))));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// It cannot be read, or is not UTF-8.
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    /// It has a fault.
    #[error("{0}: {1}")]
    Faulty(PathBuf, RulesError),
}

/// Reads and compiles a rules file, for a front end that does or does not see responses.
#[cfg_attr(not(feature = "server"), expect(unreachable_pub))]
pub fn load(path: &Path, sees_responses: bool) -> Result<RuleSet, LoadError> {
    let text =
        File::open(path).and_then(|file| io::read_to_string(file.take(MAX_FILE_BYTES as u64 + 4)));
    let text = text.map_err(|error| LoadError::Unreadable(path.into(), error))?;
    let usable = |rules: RuleSet| {
        rules
            .check_usable(visibility(sees_responses))
            .map(|()| rules)
    };
    RuleSet::parse(&text)
        .and_then(usable)
        .map_err(|error| LoadError::Faulty(path.into(), error))
}

pub(crate) fn visibility(sees_responses: bool) -> Visibility {
    if sees_responses {
        Visibility::RequestsAndResponses
    } else {
        Visibility::RequestsOnly
    }
}

/// What changes when a file does, even if its length and time of modification are kept.
#[derive(PartialEq)]
pub(crate) struct Stamp(u64, Option<SystemTime>, (u64, i64, i64));

pub(crate) fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok()?;
    #[cfg(unix)]
    let inode = {
        use std::os::unix::fs::MetadataExt;
        (file.ino(), file.ctime(), file.ctime_nsec())
    };
    #[cfg(not(unix))]
    let inode = (0, 0, 0);
    Some(Stamp(file.len(), file.modified().ok(), inode))
}

/// Reads a rules file, and watches it until the rules are dropped.
#[cfg_attr(not(feature = "server"), expect(unreachable_pub))]
pub fn watch(path: &Path, sees_responses: bool) -> Result<Rules, LoadError> {
    let (stamped, file) = (path.to_owned(), path.to_owned());
    let load = move || load(&file, sees_responses);
    let watched = keep_loaded(move || stamp(&stamped), load, |rules| rules.rules().len());
    watched
        .map_err(|error| LoadError::Unreadable(path.into(), error))?
        .map(Rules)
}

/// Loads something, and again whenever its `stamp` changes, until it is dropped. The outer error is
/// for want of a thread.
pub(crate) fn keep_loaded<S: PartialEq + Send + 'static, T: Send + Sync + 'static, E: Display>(
    stamp: impl Fn() -> S + Send + 'static,
    load: impl Fn() -> Result<T, E> + Send + 'static,
    count_rules: fn(&T) -> usize,
) -> io::Result<Result<Arc<Swap<Arc<T>>>, E>> {
    let mut loaded = stamp();
    let first = match load() {
        Ok(first) => first,
        Err(error) => return Ok(Err(error)),
    };
    telemetry::rules_loaded(count_rules(&first));
    let cell = Arc::new(Swap::new(Arc::new(first)));
    let in_force = Arc::downgrade(&cell);
    let poll = move || {
        while in_force.strong_count() > 0 {
            let before = stamp();
            std::thread::sleep(POLL);
            // A file that is being written can be valid and yet lack its end, so it must be at rest.
            if before == loaded || stamp() != before {
                continue;
            }
            let outcome = load();
            let Some(in_force) = in_force.upgrade().filter(|_| stamp() == before) else {
                continue;
            };
            loaded = before;
            match outcome {
                Ok(next) => {
                    let count = count_rules(&next);
                    in_force.replace(next.into());
                    telemetry::reloaded(Ok(count));
                }
                Err(error) => telemetry::reloaded(Err(&error)),
            }
        }
    };
    std::thread::Builder::new()
        .name("rules".into())
        .spawn(poll)?;
    Ok(Ok(cell))
}
