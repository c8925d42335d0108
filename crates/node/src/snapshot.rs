//! The snapshot's format.
//!
//! ```text
//! "TOLLGATE"   u32 version
//! for each chunk:   u64 length   the chunk   u32 CRC-32 of the file so far
//! u64 0   u32 CRC-32 of the file so far
//! ```
//!
//! Numbers are little-endian. Each checksum covers all that came before, other than the checksums,
//! so chunks cannot be lost or swapped unnoticed, and none is loaded unchecked.

use std::io::{self, Read, Write};

use tollgate_store::{Chunk, Clock, InvalidChunk, Load, Store};

const MAGIC: &[u8; 8] = b"TOLLGATE";
const VERSION: u32 = 1;

/// Why a snapshot cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// It is some other file.
    #[error("it is damaged: it does not start as a snapshot does")]
    Magic,
    /// Its format is not one that this release knows.
    #[error("it has format version {0}, and this release reads version {VERSION}")]
    Version(u32),
    /// It ends too soon.
    #[error("it is damaged: it is cut short")]
    Cut,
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

/// Writes a snapshot, locking one shard at a time and calling `rest` between them.
pub(crate) fn write(
    mut file: impl Write,
    store: &Store,
    clock: &Clock,
    mut rest: impl FnMut() -> io::Result<()>,
) -> io::Result<()> {
    let mut crc = crc32fast::Hasher::new();
    let header = [&MAGIC[..], &VERSION.to_le_bytes()].concat();
    crc.update(&header);
    file.write_all(&header)?;
    let mut chunk = Vec::new();
    let mut frame = |chunk: &[u8]| {
        for bytes in [&(chunk.len() as u64).to_le_bytes(), chunk] {
            crc.update(bytes);
            file.write_all(bytes)?;
        }
        file.write_all(&crc.clone().finalize().to_le_bytes())
    };
    for index in 0..store.shard_count() {
        chunk.clear();
        store.save_shard(index, clock.now(), &mut chunk);
        frame(&chunk)?;
        rest()?;
    }
    frame(&[])?;
    file.flush()
}

/// Reads `len` bytes. The buffer grows with what is there, not with what a damaged length claims.
fn read_into(file: &mut impl Read, len: u64, buffer: &mut Vec<u8>) -> Result<(), SnapshotError> {
    buffer.clear();
    if file.take(len).read_to_end(buffer)? as u64 == len {
        Ok(())
    } else {
        Err(SnapshotError::Cut)
    }
}

fn read_array<const N: usize>(file: &mut impl Read) -> Result<[u8; N], SnapshotError> {
    let mut bytes = Vec::new();
    read_into(file, N as u64, &mut bytes)?;
    Ok(bytes.try_into().expect("as many as were asked for"))
}

/// Loads a snapshot into `store`. A manual clock moves on to the time at which it was taken.
pub fn read_snapshot(
    mut file: impl Read,
    store: &Store,
    clock: &Clock,
) -> Result<(), SnapshotError> {
    if read_array(&mut file)? != *MAGIC {
        return Err(SnapshotError::Magic);
    }
    let version = u32::from_le_bytes(read_array(&mut file)?);
    if version != VERSION {
        return Err(SnapshotError::Version(version));
    }
    let mut crc = crc32fast::Hasher::new();
    crc.update(MAGIC);
    crc.update(&version.to_le_bytes());
    let mut bytes = Vec::new();
    loop {
        let len = read_array(&mut file)?;
        read_into(&mut file, u64::from_le_bytes(len), &mut bytes)?;
        crc.update(&len);
        crc.update(&bytes);
        if u32::from_le_bytes(read_array(&mut file)?) != crc.clone().finalize() {
            return Err(SnapshotError::Checksum);
        }
        if bytes.is_empty() {
            return if file.read(&mut [0])? == 0 {
                Ok(())
            } else {
                Err(SnapshotError::Checksum)
            };
        }
        let chunk = Chunk::parse(&bytes)?;
        // The system's clock refuses, and so does a manual one that is already past.
        let _ = clock.set(chunk.at);
        store.load(chunk, clock.now(), Load::Replace, |_| true)?;
    }
}
