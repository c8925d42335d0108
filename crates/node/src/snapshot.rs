//! The snapshot's format.
//!
//! ```text
//! "TOLLGATE"   u32 version
//! for each chunk:   u64 length   the chunk   u32 CRC-32 of the file so far
//! u64 0   u32 CRC-32 of the file so far
//! ```
//!
//! Numbers are little-endian. Each checksum covers all that came before, other than the checksums.
//! So chunks cannot be lost or swapped unnoticed, and none is loaded unchecked.
//!
//! The version is that of the chunks' format. A node writes the first version that has room for its
//! keys, so that the first release can open the snapshot of a node that uses nothing newer.

use std::io::{self, Read, Write};

use crc32fast::Hasher;
use tollgate_store::{ChangeFormat, Chunk, Clock, InvalidChunk, LoadMode, Store};

const MAGIC: &[u8; 8] = b"TOLLGATE";
const LATEST_VERSION: u32 = 2;

/// Why a snapshot cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// It is some other file.
    #[error("it is damaged: it does not start as a snapshot does")]
    Magic,
    /// Its format is not one that this release knows.
    #[error("it has format version {0}, and this release reads versions 1 to {LATEST_VERSION}")]
    Version(u32),
    /// It ends too soon.
    #[error("it is damaged: it is cut short")]
    Truncated,
    /// Its bytes have changed.
    #[error("it is damaged: its checksum does not match")]
    Checksum,
    /// Its checksums match, but its contents are impossible.
    #[error("it is damaged: {0}")]
    Invalid(#[from] InvalidChunk),
    /// It cannot be read.
    #[error("{0}")]
    Io(#[from] io::Error),
}

pub(crate) struct SnapshotWriter<W> {
    file: W,
    crc: Hasher,
}

impl<W: Write> SnapshotWriter<W> {
    /// Writes the header.
    pub(crate) fn start(file: W, format: ChangeFormat) -> io::Result<SnapshotWriter<W>> {
        let mut writer = SnapshotWriter {
            file,
            crc: Hasher::new(),
        };
        writer.write_checksummed(MAGIC)?;
        let version: u32 = match format {
            ChangeFormat::V1 => 1,
            ChangeFormat::V2 => 2,
        };
        writer.write_checksummed(&version.to_le_bytes())?;
        Ok(writer)
    }

    pub(crate) fn write_chunk(&mut self, chunk: &[u8]) -> io::Result<()> {
        self.write_checksummed(&(chunk.len() as u64).to_le_bytes())?;
        self.write_checksummed(chunk)?;
        let checksum = self.crc.clone().finalize();
        self.file.write_all(&checksum.to_le_bytes())
    }

    /// Writes the empty chunk that ends a snapshot.
    pub(crate) fn finish(mut self) -> io::Result<()> {
        self.write_chunk(&[])?;
        self.file.flush()
    }

    fn write_checksummed(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.crc.update(bytes);
        self.file.write_all(bytes)
    }
}

/// Loads a snapshot into `store`. A manual clock moves on to the time at which it was taken.
pub fn read_snapshot(file: impl Read, store: &Store, clock: &Clock) -> Result<(), SnapshotError> {
    let mut reader = SnapshotReader::start(file)?;
    while let Some(bytes) = reader.next_chunk()? {
        let chunk = Chunk::parse(bytes)?.whole_keys_only();
        // This fails on the system's clock, and on a manual clock that is already later.
        let _ = clock.set(chunk.at);
        store.load(chunk, clock.now(), LoadMode::Replace, |_| true)?;
        while store.needs_more_shards() {
            store.add_shard();
        }
    }
    Ok(())
}

struct SnapshotReader<R> {
    file: R,
    crc: Hasher,
    chunk: Vec<u8>,
}

impl<R: Read> SnapshotReader<R> {
    /// Reads and checks the header.
    fn start(mut file: R) -> Result<SnapshotReader<R>, SnapshotError> {
        if read_array(&mut file)? != *MAGIC {
            return Err(SnapshotError::Magic);
        }
        let version = u32::from_le_bytes(read_array(&mut file)?);
        if !(1..=LATEST_VERSION).contains(&version) {
            return Err(SnapshotError::Version(version));
        }
        let mut crc = Hasher::new();
        crc.update(MAGIC);
        crc.update(&version.to_le_bytes());
        Ok(SnapshotReader {
            file,
            crc,
            chunk: Vec::new(),
        })
    }

    /// The next chunk, once its checksum has matched. `None` at the end of the snapshot.
    fn next_chunk(&mut self) -> Result<Option<&[u8]>, SnapshotError> {
        let len = u64::from_le_bytes(read_array(&mut self.file)?);
        // The buffer grows with what is there, not with what a damaged length claims.
        self.chunk.clear();
        let read_len = self.file.by_ref().take(len).read_to_end(&mut self.chunk)?;
        if read_len as u64 != len {
            return Err(SnapshotError::Truncated);
        }
        self.crc.update(&len.to_le_bytes());
        self.crc.update(&self.chunk);
        let checksum = u32::from_le_bytes(read_array(&mut self.file)?);
        if checksum != self.crc.clone().finalize() {
            return Err(SnapshotError::Checksum);
        }
        if !self.chunk.is_empty() {
            return Ok(Some(&self.chunk));
        }
        // No checksum covers bytes after the end.
        if self.file.read(&mut [0])? > 0 {
            return Err(SnapshotError::Checksum);
        }
        Ok(None)
    }
}

fn read_array<const N: usize>(file: &mut impl Read) -> Result<[u8; N], SnapshotError> {
    let mut bytes = [0; N];
    match file.read_exact(&mut bytes) {
        Ok(()) => Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(SnapshotError::Truncated),
        Err(error) => Err(error.into()),
    }
}
