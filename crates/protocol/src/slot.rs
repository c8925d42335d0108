//! Redis Cluster's slots, by which keys are spread over nodes.

/// How many slots there are.
pub const SLOTS: u16 = 16_384;

/// A key's slot: the CRC16 of its `{tag}` if it has one, else of all of it.
#[inline]
pub fn slot_of(key: &[u8]) -> u16 {
    redis_protocol::redis_keyslot(key)
}
