//! Redis Cluster's slots, by which keys are spread over nodes.

use crc::{CRC_16_XMODEM, Crc, Table};
use memchr::memchr;

/// How many slots there are.
pub const SLOTS: u16 = 16_384;

/// This takes 16 bytes at a step. `redis_keyslot` takes one, and costs a fifth of a decision.
static CRC: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_XMODEM);

/// A key's slot: the CRC16 of its `{tag}` if it has one, else of all of it.
#[inline]
pub fn slot_of(key: &[u8]) -> u16 {
    CRC.checksum(hash_tag(key).unwrap_or(key)) % SLOTS
}

/// What lies between the first `{` and the next `}`, unless that is empty.
#[inline]
fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let after_brace = &key[memchr(b'{', key)? + 1..];
    match memchr(b'}', after_brace)? {
        0 => None,
        len => Some(&after_brace[..len]),
    }
}
