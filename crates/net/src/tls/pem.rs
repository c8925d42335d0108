//! Reads PEM files. An error gives the line, and never quotes the file, which may hold a key.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustls::pki_types::pem::{self, PemObject};

use crate::secrets::split_lines;

const MAX_FILE_BYTES: usize = 16 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, thiserror::Error)]
pub(super) enum PemError {
    #[error("{0}")]
    Unreadable(#[from] io::Error),
    #[error("it is larger than {MAX_FILE_BYTES} bytes")]
    TooLarge,
    #[error("line {line}: the PEM block that begins here {cause}")]
    Faulty { line: usize, cause: &'static str },
}

/// The text from one BEGIN line up to the next.
struct Block {
    first_line: usize,
    text: Vec<u8>,
}

/// Every `T` in a file. Blocks of other kinds, and text between blocks, are passed over.
pub(super) fn read_all<T: PemObject>(path: &Path) -> Result<Vec<T>, PemError> {
    let mut bytes = Vec::new();
    let file = File::open(path)?;
    file.take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(PemError::TooLarge);
    }
    let mut objects = Vec::new();
    for block in split_blocks(&bytes) {
        let cause = match T::from_pem_slice(&block.text) {
            Ok(object) => {
                objects.push(object);
                continue;
            }
            Err(pem::Error::NoItemsFound) => continue,
            Err(pem::Error::MissingSectionEnd { .. }) => "has no END line",
            Err(pem::Error::IllegalSectionStart { .. }) => "has a faulty BEGIN line",
            Err(pem::Error::Base64Decode(_)) => "is encrypted, or is not base64",
            Err(_) => "cannot be read",
        };
        let line = block.first_line;
        return Err(PemError::Faulty { line, cause });
    }
    Ok(objects)
}

/// The parser would take a BEGIN line after a byte order mark or an indent for a comment.
fn split_blocks(bytes: &[u8]) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (number, line) in (1..).zip(split_lines(bytes)) {
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        let line = line.trim_ascii();
        if line.starts_with(b"-----BEGIN ") {
            blocks.push(Block {
                first_line: number,
                text: Vec::new(),
            });
        }
        if let Some(block) = blocks.last_mut() {
            block.text.extend_from_slice(line);
            block.text.push(b'\n');
        }
    }
    blocks
}

#[cfg(test)]
mod tests {
    use rustls::pki_types::CertificateDer;

    use super::*;

    const BLOCK: &str = "-----BEGIN CERTIFICATE-----\nAQID\n-----END CERTIFICATE-----\n";

    fn read(text: &str) -> Result<Vec<CertificateDer<'static>>, PemError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        read_all(file.path())
    }

    #[test]
    fn no_block_is_lost_however_the_file_was_saved() {
        let key = BLOCK.replace("CERTIFICATE", "PRIVATE KEY");
        for text in [
            format!("\u{feff}{BLOCK}\u{feff}{BLOCK}"),
            format!("# old\n{BLOCK}{key}\n{BLOCK}").replace('\n', "\r\n"),
            format!("{BLOCK}{BLOCK}").replace('\n', " \n  "),
        ] {
            let expected = CertificateDer::from(vec![1, 2, 3]);
            assert_eq!(read(&text).unwrap(), vec![expected; 2], "{text:?}");
        }
    }

    #[test]
    fn a_faulty_block_is_refused_with_its_line() {
        for (faulty, cause) in [
            (BLOCK[..33].to_owned(), "has no END line"),
            (BLOCK.replacen('\n', " ", 1), "has a faulty BEGIN line"),
            (
                BLOCK.replace("AQID", "A?ID"),
                "is encrypted, or is not base64",
            ),
        ] {
            let error = read(&format!("{BLOCK}{faulty}")).unwrap_err().to_string();
            assert_eq!(
                error,
                format!("line 4: the PEM block that begins here {cause}")
            );
        }
    }
}
