//! Makes a key of any identity, so that a caller cannot choose one that the store refuses.

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};
use tollgate_core::{MAX_KEY_BYTES, check_key};

/// The identity itself if it can be a key. Otherwise its start, where a `{tag}` would be, and a hash.
pub(crate) fn key_of(identity: &[u8]) -> Vec<u8> {
    if check_key(identity).is_ok() {
        return identity.to_vec();
    }
    let hash = format!("#{}", hex_hash(identity));
    let kept = identity.len().min(MAX_KEY_BYTES - hash.len());
    [&identity[..kept], hash.as_bytes()].concat()
}

pub(crate) fn hex_hash(bytes: &[u8]) -> String {
    HEXLOWER.encode(&Sha256::digest(bytes))
}
