//! Tells whether a file has changed, without reading it.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A file that is listed but missing, such as a dangling link, counts too: it makes loading fail.
pub(super) type Versions = BTreeMap<PathBuf, Option<FileVersion>>;

pub(super) fn versions_of(paths: Vec<PathBuf>) -> Versions {
    let mut versions = Versions::new();
    for path in paths {
        let version = FileVersion::of(&path);
        versions.insert(path, version);
    }
    versions
}

/// What changes when a file does, even if its length and time of modification are kept.
#[derive(PartialEq)]
pub struct FileVersion {
    len: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: u64,
    /// When the inode last changed, in nanoseconds since the epoch.
    #[cfg(unix)]
    changed_ns: i128,
}

impl FileVersion {
    /// It is `None` if the file is missing. A pipe has none either, since it can be read only once.
    pub fn of(path: &Path) -> Option<FileVersion> {
        FileVersion::from_metadata(fs::metadata(path).ok()?)
    }

    pub(super) fn of_open(file: &File) -> Option<FileVersion> {
        FileVersion::from_metadata(file.metadata().ok()?)
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    /// Whether nothing was written between the two. Renaming over a file changes only its inode.
    pub(super) fn has_same_contents(&self, other: &FileVersion) -> bool {
        self.is_same_file(other) && self.len == other.len && self.modified == other.modified
    }

    #[cfg(unix)]
    pub(super) fn is_same_file(&self, other: &FileVersion) -> bool {
        self.inode == other.inode
    }

    #[cfg(not(unix))]
    pub(super) fn is_same_file(&self, _other: &FileVersion) -> bool {
        true
    }

    fn from_metadata(file: Metadata) -> Option<FileVersion> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        if !file.is_file() {
            return None;
        }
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
