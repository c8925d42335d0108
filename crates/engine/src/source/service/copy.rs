//! The copy on disk: an update that has everything, and then those that followed it.
//!
//! After the header, each update has its length and its CRC-32, as four little-endian bytes each.
//! Gateways may share the file. Each appends only to the file as it left it, and otherwise rewrites
//! it. If two append at once, an update that does not follow the one before it is skipped.
//!
//! The file has the oldest format that carries all of it, so that older gateways can read it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::mem;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use tollgate_net::reload::FileVersion;
use tollgate_rules::{FeedFormat, Update};

use super::replica::Replica;

const MAGIC: &[u8] = b"tollgate-rules-copy ";
/// Between two rewrites, as much is appended as was written, within these bounds.
const MIN_APPEND_BYTES: usize = 64 << 10;
const MAX_APPEND_BYTES: usize = 1 << 20;

pub(super) struct DiskCopy {
    pub(super) path: PathBuf,
    /// How much may be appended before the file is rewritten. It is 0 while its end is in doubt.
    room: usize,
    /// The file after this gateway last wrote to it.
    last_written: Option<FileVersion>,
    /// The format that it wrote then.
    format: FeedFormat,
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
        let mut frames = &[][..];
        for format in [FeedFormat::V1, FeedFormat::V2] {
            if let Some(rest) = bytes.strip_prefix(&header(format)[..]) {
                frames = rest;
                replica.position.copy_format = Some(format);
            }
        }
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
            format: FeedFormat::V1,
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
    fn append(&mut self, update: &Update, room: usize) -> io::Result<Option<usize>> {
        if update.since.is_none() {
            return Ok(None);
        }
        let format = self.format.max(update.least_format());
        let frame = encode_frame(update, format);
        if frame.len() > room {
            return Ok(None);
        }
        let Some(mut file) = self.open_if_unchanged() else {
            return Ok(None);
        };
        // Each update tells its own format, so the earlier ones can stay. To write a million
        // clients again would hold up the changes that follow.
        if format > self.format {
            let mut start = OpenOptions::new().write(true).open(&self.path)?;
            start.write_all(&header(format))?;
            self.format = format;
        }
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
    fn rewrite(&mut self, replica: &Replica) -> io::Result<usize> {
        let update = replica.to_update();
        self.format = update.least_format();
        let frame = encode_frame(&update, self.format);
        let path = std::path::absolute(&self.path)?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(&header(self.format))?;
        file.write_all(&frame)?;
        file.as_file().sync_data()?;
        file.persist(&path)?;
        Ok(frame.len())
    }
}

fn header(format: FeedFormat) -> Vec<u8> {
    [MAGIC, format!("{}\n", format.number()).as_bytes()].concat()
}

fn encode_frame(update: &Update, format: FeedFormat) -> Vec<u8> {
    let bytes = update.encode(format);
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
