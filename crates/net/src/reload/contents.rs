//! Reads a whole version of a file, even if the file is replaced many times a second.
//!
//! A file that keeps changing may be one slow write, which must not be read, or a series of whole
//! versions. A version is known to be whole once its writer has gone on to the next.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::version::FileVersion;

const SAMPLE_INTERVAL: Duration = Duration::from_millis(2);
/// How long a replacement is waited for. A file that is replaced less often is read at rest.
const MAX_WAIT: Duration = Duration::from_millis(450);
/// A version that is overwritten in place must have lasted this long.
const MIN_LIFETIME: Duration = Duration::from_millis(20);
/// In a longer gap between two samples, a writer could finish unseen and start again.
const MAX_GAP: Duration = Duration::from_millis(20);

/// The file's first `max_bytes`, if it has this version before and after they are read.
pub(super) fn read_version(file: &File, version: &FileVersion, max_bytes: u64) -> Option<Vec<u8>> {
    let mut contents = Vec::with_capacity(version.len().min(max_bytes) as usize);
    file.take(max_bytes).read_to_end(&mut contents).ok()?;
    let is_unchanged = FileVersion::of_open(file)?.has_same_contents(version);
    is_unchanged.then_some(contents)
}

/// A recent version of a file that is being replaced again and again.
pub(super) fn read_replaced_version(path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    // One replacement proves too little: a download that failed may have been started again.
    read_when_replaced(path, max_bytes)?;
    read_when_replaced(path, max_bytes)
}

/// Waits until the file is replaced, and gives what it had last.
fn read_when_replaced(path: &Path, max_bytes: u64) -> Option<Vec<u8>> {
    let deadline = Instant::now() + MAX_WAIT;
    while Instant::now() < deadline {
        FileVersion::of(path)?;
        let file = File::open(path).ok()?;
        if let Some(contents) = watch_version(path, &file, max_bytes, deadline) {
            return Some(contents);
        }
        sleep(SAMPLE_INTERVAL);
    }
    None
}

/// Gives the contents of the open file, if its next change is a replacement.
fn watch_version(path: &Path, file: &File, max_bytes: u64, deadline: Instant) -> Option<Vec<u8>> {
    let version = FileVersion::of_open(file)?;
    let first_seen = Instant::now();
    let contents = read_version(file, &version, max_bytes)?;
    let mut last_seen = first_seen;
    loop {
        let sampled = Instant::now();
        if FileVersion::of(path).as_ref() != Some(&version) {
            break;
        }
        if sampled >= deadline {
            return None;
        }
        last_seen = sampled;
        sleep(SAMPLE_INTERVAL);
    }
    // A write changes a file's time just before its contents.
    sleep(SAMPLE_INTERVAL);
    let next = FileVersion::of(path)?;
    if !next.is_same_file(&version) {
        // The open file is the one that was replaced, as its writer left it.
        let is_final = FileVersion::of_open(file)?.has_same_contents(&version);
        return is_final.then_some(contents);
    }
    let was_watched = last_seen - first_seen >= MIN_LIFETIME && last_seen.elapsed() <= MAX_GAP;
    if !was_watched || contents.is_empty() {
        return None;
    }
    if next.len() > version.len() && starts_with(path, &contents)? {
        return None;
    }
    Some(contents)
}

/// It gives `None` if the file has become too short to tell.
fn starts_with(path: &Path, start: &[u8]) -> Option<bool> {
    let mut read = vec![0; start.len()];
    File::open(path).ok()?.read_exact(&mut read).ok()?;
    Some(read == start)
}
