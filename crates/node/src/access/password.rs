//! Checks a password.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, SHA256_OUTPUT_LEN, digest};

/// A password's SHA-256. Comparing digests shows neither the password nor its length by timing.
#[derive(Clone, Copy)]
pub(super) struct PasswordDigest([u8; SHA256_OUTPUT_LEN]);

impl PasswordDigest {
    pub(super) fn of(password: &[u8]) -> PasswordDigest {
        let bytes = digest(&SHA256, password).as_ref().try_into();
        PasswordDigest(bytes.expect("SHA-256 has this length"))
    }

    /// Takes the same time whichever one matches.
    pub(super) fn is_among(&self, accepted: &[PasswordDigest]) -> bool {
        let mut is_found = false;
        for other in accepted {
            is_found |= verify_slices_are_equal(&self.0, &other.0).is_ok();
        }
        is_found
    }
}

/// Passwords that are all accepted, and of which the first is presented to peers.
#[derive(Clone)]
pub(crate) struct Passwords {
    pub(super) first: String,
    pub(super) accepted: Vec<PasswordDigest>,
}

impl Passwords {
    pub(crate) fn only(password: &str) -> Passwords {
        Passwords {
            first: password.to_owned(),
            accepted: vec![PasswordDigest::of(password.as_bytes())],
        }
    }
}
