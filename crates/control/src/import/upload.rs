//! An uploaded file, kept on the disk as UTF-8.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use encoding_rs::{CoderResult, Decoder, UTF_8};

use super::error::ImportError;
use crate::problem::Problem;
use crate::text::line_at;

const DECODE_BYTES: usize = 64 << 10;

pub(crate) struct Upload {
    /// It has no name, so that a crash leaves nothing behind.
    file: File,
    /// It reads UTF-8, or UTF-16 if a byte order mark says so. Other bytes become U+FFFD.
    decoder: Decoder,
}

impl Upload {
    pub(crate) fn new_in(folder: &Path) -> Result<Upload, Problem> {
        Ok(Upload {
            file: tempfile::tempfile_in(folder).map_err(io_problem)?,
            decoder: UTF_8.new_decoder(),
        })
    }

    pub(crate) fn append(&mut self, bytes: &[u8]) -> Result<(), Problem> {
        self.decode(bytes, false).map_err(io_problem)
    }

    pub(super) fn finish(&mut self) -> io::Result<()> {
        self.decode(&[], true)
    }

    fn decode(&mut self, mut bytes: &[u8], is_last: bool) -> io::Result<()> {
        let mut text = vec![0; DECODE_BYTES];
        loop {
            let (result, read, written, _) = self.decoder.decode_to_utf8(bytes, &mut text, is_last);
            self.file.write_all(&text[..written])?;
            if result == CoderResult::InputEmpty {
                return Ok(());
            }
            bytes = &bytes[read..];
        }
    }

    /// Readers share one position, so only the latest may be used.
    pub(super) fn read_from(&self, offset: u64) -> io::Result<&File> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        Ok(&self.file)
    }

    /// Up to `len` bytes of the text.
    pub(super) fn excerpt(&self, offset: u64, len: u64) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.read_from(offset)?.take(len).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The answer to an error in this file, with its line.
    pub(super) fn problem(&self, error: &ImportError) -> Problem {
        self.try_problem(error).unwrap_or_else(io_problem)
    }

    fn try_problem(&self, error: &ImportError) -> io::Result<Problem> {
        Ok(match *error {
            ImportError::Row { offset, .. } => Problem::at_line(self.line_at(offset)?, error),
            ImportError::Conflict {
                offset,
                earlier_offset,
                ..
            } => {
                let cause = format!("line {} {error}", self.line_at(earlier_offset)?);
                Problem::at_line(self.line_at(offset)?, cause)
            }
            ImportError::NoClients | ImportError::NoColumns(_) => Problem::bad_request(error),
            ImportError::Io(_) | ImportError::Sqlite(_) => Problem::internal(error),
        })
    }

    fn line_at(&self, offset: u64) -> io::Result<usize> {
        line_at(BufReader::new(self.read_from(0)?), offset)
    }
}

fn io_problem(error: io::Error) -> Problem {
    Problem::internal(ImportError::Io(error))
}
