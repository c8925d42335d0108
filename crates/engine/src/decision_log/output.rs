//! The file, pipe or standard output that the decision log goes to.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tollgate_net::LogThrottle;

pub(super) struct Output {
    /// `None` for standard output.
    path: Option<PathBuf>,
    /// `None` until it has been opened.
    file: Option<File>,
    /// Whether a write has failed in the middle of a line.
    is_torn: bool,
}

impl Output {
    /// Opening a named pipe waits for its reader, so that is left to the log's thread.
    pub(super) fn open(path: &Path) -> io::Result<Output> {
        let mut output = Output {
            path: None,
            file: None,
            is_torn: false,
        };
        if path != Path::new("-") {
            output.path = Some(path.to_owned());
            if !fs::metadata(path).is_ok_and(|found| is_named_pipe(&found)) {
                output.file = Some(open_for_appending(path)?);
            }
        }
        Ok(output)
    }

    /// Opens the path again, if it no longer leads to the open file. If that fails, lines still go
    /// to the old file.
    pub(super) fn reopen_if_rotated(&mut self) {
        static LOG: LogThrottle = LogThrottle::new();
        let Some(path) = &self.path else {
            return;
        };
        if let Some(file) = &self.file
            && let (Ok(open), Ok(at_path)) = (file.metadata(), fs::metadata(path))
            && is_same_file(&open, &at_path)
        {
            return;
        }
        match open_for_appending(path) {
            Ok(file) => {
                self.file = Some(file);
                self.is_torn = false;
            }
            Err(error) => LOG.error(format_args!(
                "cannot open the decision log {}: {error}",
                path.display()
            )),
        }
    }

    /// Writes whole lines, and gives the number of those that were lost.
    pub(super) fn write(&mut self, lines: &[u8]) -> usize {
        static LOG: LogThrottle = LogThrottle::new();
        let mut rest = lines;
        if let Err(error) = self.try_write(&mut rest) {
            LOG.error(format_args!("cannot write the decision log: {error}"));
        }
        rest.iter().filter(|byte| **byte == b'\n').count()
    }

    /// Takes what it writes off `rest`.
    fn try_write(&mut self, rest: &mut &[u8]) -> io::Result<()> {
        let writer: &mut dyn Write = match (&self.path, &mut self.file) {
            (None, _) => &mut io::stdout(),
            (Some(_), Some(file)) => file,
            (Some(_), None) => return Err(io::Error::other("it is not open")),
        };
        if self.is_torn {
            writer.write_all(b"\n")?;
            self.is_torn = false;
        }
        while !rest.is_empty() {
            match writer.write(rest) {
                Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
                Ok(count) => {
                    self.is_torn = rest[count - 1] != b'\n';
                    *rest = &rest[count..];
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        writer.flush()
    }
}

fn open_for_appending(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    // A client's id may be its API key.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o640);
    options.append(true).create(true).open(path)
}

#[cfg(unix)]
fn is_named_pipe(metadata: &Metadata) -> bool {
    std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type())
}

#[cfg(not(unix))]
fn is_named_pipe(_: &Metadata) -> bool {
    false
}

#[cfg(unix)]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

#[cfg(not(unix))]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    one.len() == other.len()
}
