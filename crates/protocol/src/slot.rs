//! Redis Cluster's slots, by which keys are spread over nodes.

use crc::{CRC_16_XMODEM, Crc, Table};

/// How many slots there are.
pub const SLOTS: u16 = 16_384;

/// Sixteen bytes at a step. `redis_keyslot` takes one, and then costs a fifth of a decision.
static CRC: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_XMODEM);

/// A key's slot: the CRC16 of its `{tag}` if it has one, else of all of it.
#[inline]
pub fn slot_of(key: &[u8]) -> u16 {
    let tag = memchr::memchr(b'{', key).and_then(|open| {
        let rest = &key[open + 1..];
        Some(&rest[..memchr::memchr(b'}', rest).filter(|len| *len > 0)?])
    });
    CRC.checksum(tag.unwrap_or(key)) % SLOTS
}
