//! Checks a password.

use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};
use data_encoding::HEXLOWER_PERMISSIVE;
use subtle::ConstantTimeEq;

/// A password's SHA-256. Comparing digests shows neither the password nor its length by timing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PasswordDigest([u8; SHA256_OUTPUT_LEN]);

impl PasswordDigest {
    /// Hashes a password.
    pub fn of(password: impl AsRef<[u8]>) -> PasswordDigest {
        let bytes = digest(&SHA256, password.as_ref()).as_ref().try_into();
        PasswordDigest(bytes.expect("SHA-256 has this length"))
    }

    /// Reads 64 hex digits, in either case.
    pub(super) fn from_hex(digits: &str) -> Option<PasswordDigest> {
        let bytes = HEXLOWER_PERMISSIVE.decode(digits.as_bytes()).ok()?;
        Some(PasswordDigest(bytes.try_into().ok()?))
    }

    /// Takes the same time whichever one matches.
    pub fn is_among(&self, accepted: &[PasswordDigest]) -> bool {
        let mut is_found = false;
        for other in accepted {
            is_found |= bool::from(self.0.ct_eq(&other.0));
        }
        is_found
    }
}
