//! Shows a client's bytes safely in a message.

use std::fmt;

const MAX_SHOWN_BYTES: usize = 64;

/// Displays bytes quoted, escaped and cut short.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Quoted(bytes) = self;
        if bytes.len() > MAX_SHOWN_BYTES {
            write!(f, "'{}...'", bytes[..MAX_SHOWN_BYTES].escape_ascii())
        } else {
            write!(f, "'{}'", bytes.escape_ascii())
        }
    }
}
