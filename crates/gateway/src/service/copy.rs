//! The copy on disk: a whole update, and then those that followed it.
//!
//! After the header, each update has its length and its CRC-32, as four little-endian bytes each.
//! Gateways may share the file, since each adds only to the file as it left it, and otherwise writes it
//! anew. Should two add at once, an update that does not follow the one before it is passed over.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use tollgate_rules::Update;

use super::replica::Replica;
use crate::reload::{Stamp, stamp};

const MAGIC: &[u8] = b"tollgate-rules-copy ";
const VERSION: &[u8] = b"1\n";

pub(super) struct Copy {
    pub(super) path: PathBuf,
    /// How much may be added before the file is written anew. It is 0 while the file's end is in doubt.
    room: usize,
    /// The file after this gateway last wrote to it.
    left_as: Option<Stamp>,
}

fn frame(update: &Update) -> Vec<u8> {
    let bytes = update.encode();
    [
        &(bytes.len() as u32).to_le_bytes()[..],
        &crc32fast::hash(&bytes).to_le_bytes(),
        &bytes,
    ]
    .concat()
}

fn take_frame(input: &mut &[u8]) -> Option<Update> {
    let mut number = || Some(u32::from_le_bytes(input.split_off(..4)?.try_into().ok()?));
    let (len, checksum) = (number()?, number()?);
    Update::decode(
        input
            .split_off(..len as usize)
            .filter(|bytes| crc32fast::hash(bytes) == checksum)?,
    )
}

impl Copy {
    /// Reads as much of the copy as is sound into `replica`. A file that is something else is an error,
    /// since it would be overwritten.
    pub(super) fn open(path: &Path, replica: &mut Replica) -> io::Result<Copy> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        if !bytes.starts_with(MAGIC) && !MAGIC.starts_with(&bytes) {
            return Err(io::Error::other(
                "it is not a copy of the rules; remove it, or name another file",
            ));
        }
        let mut rest = bytes
            .strip_prefix(MAGIC)
            .and_then(|rest| rest.strip_prefix(VERSION))
            .unwrap_or_default();
        while let Some(mut update) = take_frame(&mut rest) {
            if replica.is_advanced_by(&update)
                && let Err(cause) = replica.apply(&mut update)
            {
                tracing::warn!("{}: {cause}", path.display());
            }
        }
        if !bytes.is_empty() && !replica.has_rules() {
            tracing::warn!("{} has no rules that can be used", path.display());
        }
        replica.forget_refusal();
        Ok(Copy {
            path: path.into(),
            room: 0,
            left_as: None,
        })
    }

    /// Records an update that `replica` has taken.
    pub(super) fn keep(&mut self, update: &Update, replica: &Replica) -> io::Result<()> {
        let room = std::mem::take(&mut self.room);
        if let Some(frame) = update
            .since
            .map(|_| frame(update))
            .filter(|frame| frame.len() <= room)
            && stamp(&self.path) == self.left_as
            && let Ok(mut file) = OpenOptions::new().append(true).open(&self.path)
        {
            file.write_all(&frame)?;
            file.sync_data()?;
            (self.room, self.left_as) = (room - frame.len(), stamp(&self.path));
            return Ok(());
        }
        let (whole, path) = (frame(&replica.whole()), std::path::absolute(&self.path)?);
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let mut file = NamedTempFile::new_in(folder)?;
        [MAGIC, VERSION, &whole]
            .into_iter()
            .try_for_each(|part| file.write_all(part))?;
        file.as_file().sync_data()?;
        file.persist(&path)?;
        (self.room, self.left_as) = (whole.len().clamp(64 << 10, 1 << 20), stamp(&path));
        Ok(())
    }
}
