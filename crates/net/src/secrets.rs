//! Reads a file of passwords or tokens, one on each line.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Live;
use crate::reload::watch_files;

/// The longest password or token.
pub const MAX_SECRET_BYTES: usize = 4096;
const MAX_SECRETS: usize = 64;
const MAX_FILE_BYTES: usize = 1 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Why a file that holds secrets cannot be used. It never quotes a secret.
#[derive(Debug, thiserror::Error)]
pub enum SecretFileError {
    /// It cannot be read.
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    /// It has only blank lines.
    #[error("{0} is empty")]
    Empty(PathBuf),
    /// It has more than this many bytes.
    #[error("{0} is larger than {1} bytes")]
    TooLarge(PathBuf, usize),
    /// One of its lines is faulty.
    #[error("{path}, line {line}: {cause}")]
    Line {
        /// The file.
        path: PathBuf,
        /// The first is 1.
        line: usize,
        /// What is wrong with it.
        cause: String,
    },
}

/// One secret or more. A server accepts any of them, and a client presents the first.
#[derive(Clone, PartialEq, Eq)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// A secret from a flag or a variable.
    pub fn one(secret: String) -> Secrets {
        Secrets(vec![secret])
    }

    /// Reads a file. Blank lines, byte order marks and the spaces round a secret are left out.
    pub fn read(path: &Path) -> Result<Secrets, SecretFileError> {
        Secrets::read_checked(path, |_| Ok(()))
    }

    /// As [`Secrets::read`], where `check` gives a reason to refuse a secret.
    pub fn read_checked(
        path: &Path,
        check: impl Fn(&str) -> Result<(), &'static str>,
    ) -> Result<Secrets, SecretFileError> {
        let bytes = read_secret_file(path, MAX_FILE_BYTES)?;
        let faulty = |line: usize, cause: String| SecretFileError::Line {
            path: path.into(),
            line,
            cause,
        };
        let mut secrets = Vec::new();
        let mut comment_line = None;
        for (line, bytes) in (1..).zip(split_lines(&bytes)) {
            let secret = read_line(bytes).map_err(|cause| faulty(line, cause))?;
            if secret.is_empty() {
                continue;
            }
            if secrets.len() == MAX_SECRETS {
                let cause = format!("a file holds at most {MAX_SECRETS} secrets");
                return Err(faulty(line, cause));
            }
            check(secret).map_err(|cause| faulty(line, cause.into()))?;
            if secret.split_whitespace().next() == Some("#") {
                comment_line.get_or_insert(line);
            }
            secrets.push(secret.to_owned());
        }
        if secrets.is_empty() {
            return Err(SecretFileError::Empty(path.into()));
        }
        // A comment would be a password that is easy to guess. A line on its own is no comment.
        if let Some(line) = comment_line
            && secrets.len() > 1
        {
            let cause = "it looks like a comment, but every line of this file is a secret";
            return Err(faulty(line, cause.into()));
        }
        Ok(Secrets(secrets))
    }

    /// Reads a file, and [watches](crate::reload::watch) it.
    pub fn watch(path: &Path) -> Result<Live<Secrets>, SecretFileError> {
        let file = path.to_owned();
        watch_files(path, &[], move || Secrets::read(&file))
    }

    /// As [`Secrets::watch`], for tokens that go into an HTTP header.
    pub fn watch_tokens(path: &Path) -> Result<Live<Secrets>, SecretFileError> {
        let file = path.to_owned();
        watch_files(path, &[], move || Secrets::read_checked(&file, check_token))
    }

    /// One secret that never changes.
    pub fn fixed(secret: &str) -> Live<Secrets> {
        Live::new(Secrets::one(secret.to_owned()))
    }

    /// The one to present.
    pub fn first(&self) -> &str {
        &self.0[0]
    }

    /// All of them, in the file's order.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

/// It leaves the secrets out.
impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secrets").finish_non_exhaustive()
    }
}

/// Reads the whole of a file that holds secrets, unless it is larger than `max_bytes`.
pub(crate) fn read_secret_file(path: &Path, max_bytes: usize) -> Result<Vec<u8>, SecretFileError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| SecretFileError::Unreadable(path.into(), error))?;
    if bytes.len() > max_bytes {
        return Err(SecretFileError::TooLarge(path.into(), max_bytes));
    }
    Ok(bytes)
}

/// Checks that a token can go into an HTTP header.
pub fn check_token(token: &str) -> Result<(), &'static str> {
    if token.chars().all(|c| matches!(c, ' '..='~')) {
        Ok(())
    } else {
        Err("a token must be printable ASCII")
    }
}

/// A line ends with LF, CRLF or CR.
pub(crate) fn split_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split(|byte| *byte == b'\n')
        .map(|line| line.strip_suffix(b"\r").unwrap_or(line))
        .flat_map(|line| line.split(|byte| *byte == b'\r'))
}

fn read_line(bytes: &[u8]) -> Result<&str, String> {
    // UTF-16 with no byte order mark is valid UTF-8, and only its zero bytes give it away.
    let line = match str::from_utf8(bytes) {
        Ok(line) if !line.contains('\0') => line,
        Ok(_) | Err(_) => return Err("it is not text in UTF-8".into()),
    };
    // Files that were joined have a mark on later lines too.
    let secret = line.trim_start_matches(BYTE_ORDER_MARK).trim();
    if secret.len() > MAX_SECRET_BYTES {
        return Err(format!("a secret has at most {MAX_SECRET_BYTES} bytes"));
    }
    Ok(secret)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<String>, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        match Secrets::read(file.path()) {
            Ok(secrets) => Ok(secrets.0),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn a_file_means_the_same_however_it_was_saved() {
        for text in [
            "#new one\nold",
            "\u{feff}#new one\r\nold\r\n",
            "\n \t#new one \r\rold\n\n",
            "\u{feff}#new one\n\u{feff}old\n",
        ] {
            assert_eq!(read(text).unwrap(), ["#new one", "old"], "{text:?}");
        }
        assert_eq!(read("# alone\n").unwrap(), ["# alone"]);
    }

    #[test]
    fn an_error_gives_the_line_and_the_cause_but_no_secret() {
        let long = format!("s3cret\r\n\r\n{}", "s3cret".repeat(700));
        let many = "s3cret\n".repeat(65);
        let large = "\n".repeat(MAX_FILE_BYTES + 1);
        for (bytes, expected) in [
            (&b" \r\n"[..], "is empty"),
            (b"s3cret\ns3cret\xe9", "line 2: it is not text in UTF-8"),
            (b"s\x003\0\n\0", "line 1: it is not text in UTF-8"),
            (b"s3cret\n# s3cret\n", "line 2: it looks like a comment"),
            (long.as_bytes(), "line 3: a secret has at most 4096 bytes"),
            (many.as_bytes(), "line 65: a file holds at most 64"),
            (large.as_bytes(), "is larger than 1048576 bytes"),
        ] {
            let error = read(bytes).unwrap_err();
            assert!(error.contains(expected), "{error}");
            assert!(!error.contains("s3cret"), "{error}");
        }
    }
}
