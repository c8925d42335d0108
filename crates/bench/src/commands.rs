//! The commands to send. A hit is encoded once, and only the digits of its key change after that.

use std::ops::Range;

use tollgate_core::{Limit, Operation, Request, check_key};
use tollgate_protocol::{encode_command, encode_request};

use crate::error::Error;
use crate::keys::KeyPicker;

/// Enough for any `u32`.
const KEY_DIGITS: usize = 10;

/// An encoded command.
pub(crate) struct Command<'a> {
    pub(crate) bytes: &'a [u8],
    /// Empty if the command has no key.
    pub(crate) key: &'a [u8],
}

/// An endless supply of commands.
pub(crate) enum Commands {
    Hits {
        template: HitTemplate,
        keys: KeyPicker,
    },
    Pings {
        bytes: Vec<u8>,
    },
}

impl Commands {
    pub(crate) fn pings() -> Commands {
        Commands::Pings {
            bytes: encode_command(&[b"PING"]),
        }
    }

    pub(crate) fn next(&mut self) -> Command<'_> {
        match self {
            Commands::Hits { template, keys } => template.with_key_number(keys.next()),
            Commands::Pings { bytes } => Command { bytes, key: &[] },
        }
    }
}

/// An encoded hit whose key ends in a number.
pub(crate) struct HitTemplate {
    bytes: Vec<u8>,
    key_range: Range<usize>,
}

impl HitTemplate {
    pub(crate) fn new(prefix: &str, limit: &Limit) -> Result<HitTemplate, Error> {
        let key = [prefix.as_bytes(), &[b'0'; KEY_DIGITS]].concat();
        check_key(&key)?;
        let bytes = encode_request(Operation::Hit, &key, &Request::new(limit.clone()));
        let key_start = memchr::memmem::find(&bytes, &key).expect("the key was just encoded");
        Ok(HitTemplate {
            bytes,
            key_range: key_start..key_start + key.len(),
        })
    }

    fn with_key_number(&mut self, mut number: u32) -> Command<'_> {
        let key_end = self.key_range.end;
        let digits = &mut self.bytes[key_end - KEY_DIGITS..key_end];
        for digit in digits.iter_mut().rev() {
            *digit = b'0' + (number % 10) as u8;
            number /= 10;
        }
        Command {
            bytes: &self.bytes,
            key: &self.bytes[self.key_range.clone()],
        }
    }
}
