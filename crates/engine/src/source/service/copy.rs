//! The copy on disk: an update that has everything, and then those that followed it.
//!
//! After the header, each update has its length and its CRC-32, as four little-endian bytes each.
//! Gateways may share the file. Each appends only to the file as it left it, and otherwise rewrites
//! it. If two append at once, an update that does not follow the one before it is skipped.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::mem;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use tollgate_net::reload::FileVersion;
use tollgate_rules::Update;

use super::replica::Replica;

const MAGIC: &[u8] = b"tollgate-rules-copy ";
const VERSION: &[u8] = b"1\n";
/// Between two rewrites, as much is appended as was written, within these bounds.
const MIN_APPEND_BYTES: usize = 64 << 10;
const MAX_APPEND_BYTES: usize = 1 << 20;

pub(super) struct DiskCopy {
    pub(super) path: PathBuf,
    /// How much may be appended before the file is rewritten. It is 0 while its end is in doubt.
    room: usize,
    /// The file after this gateway last wrote to it.
    last_written: Option<FileVersion>,
}

impl DiskCopy {
    /// Reads as much of the copy as is sound into `replica`. A file that is something else is an
    /// error, since it would be overwritten.
    pub(super) fn open(path: &Path, replica: &mut Replica) -> io::Result<DiskCopy> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(&bytes) {
            return Err(io::Error::other(
                "it is not a copy of the rules; remove it, or name another file",
            ));
        }
        let mut frames = bytes
            .strip_prefix(MAGIC)
            .and_then(|rest| rest.strip_prefix(VERSION))
            .unwrap_or_default();
        while let Some(mut update) = take_frame(&mut frames) {
            if replica.is_advanced_by(&update)
                && let Err(cause) = replica.apply(&mut update)
            {
                tracing::warn!("{}: {cause}", path.display());
            }
        }
        if !bytes.is_empty() && !replica.has_rules() {
            tracing::warn!("{} has no rules that can be used", path.display());
        }
        replica.forget_refused_rules();
        Ok(DiskCopy {
            path: path.into(),
            room: 0,
            last_written: None,
        })
    }

    /// Records an update that `replica` has applied.
    pub(super) fn record(&mut self, update: &Update, replica: &Replica) -> io::Result<()> {
        let room = mem::take(&mut self.room);
        self.room = match self.append(update, room)? {
            Some(appended) => room - appended,
            None => self
                .rewrite(replica)?
                .clamp(MIN_APPEND_BYTES, MAX_APPEND_BYTES),
        };
        self.last_written = FileVersion::of(&self.path);
        Ok(())
    }

    /// Gives the bytes that it wrote, or `None` if the file has to be rewritten.
    fn append(&self, update: &Update, room: usize) -> io::Result<Option<usize>> {
        if update.since.is_none() {
            return Ok(None);
        }
        let frame = encode_frame(update);
        if frame.len() > room {
            return Ok(None);
        }
        let Some(mut file) = self.open_if_unchanged() else {
            return Ok(None);
        };
        file.write_all(&frame)?;
        file.sync_data()?;
        Ok(Some(frame.len()))
    }

    fn open_if_unchanged(&self) -> Option<File> {
        if FileVersion::of(&self.path) != self.last_written {
            return None;
        }
        OpenOptions::new().append(true).open(&self.path).ok()
    }

    /// Replaces the file in one step, and gives the bytes of its update.
    fn rewrite(&self, replica: &Replica) -> io::Result<usize> {
        let frame = encode_frame(&replica.to_update());
        let path = std::path::absolute(&self.path)?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(MAGIC)?;
        file.write_all(VERSION)?;
        file.write_all(&frame)?;
        file.as_file().sync_data()?;
        file.persist(&path)?;
        Ok(frame.len())
    }
}

fn encode_frame(update: &Update) -> Vec<u8> {
    let bytes = update.encode();
    let len = (bytes.len() as u32).to_le_bytes();
    let checksum = crc32fast::hash(&bytes).to_le_bytes();
    [&len[..], &checksum, &bytes].concat()
}

fn take_frame(input: &mut &[u8]) -> Option<Update> {
    let len = take_u32(input)?;
    let checksum = take_u32(input)?;
    let bytes = input.split_off(..len as usize)?;
    if crc32fast::hash(bytes) != checksum {
        return None;
    }
    Update::decode(bytes)
}

fn take_u32(input: &mut &[u8]) -> Option<u32> {
    let bytes = input.split_off(..4)?;
    Some(u32::from_le_bytes(bytes.try_into().ok()?))
}
