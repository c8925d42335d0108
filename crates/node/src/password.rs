//! Checks a password.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};

/// Compares digests in constant time, so that timing shows neither the password nor its length.
pub(crate) fn password_matches(password: &str, attempt: &[u8]) -> bool {
    let expected = digest(&SHA256, password.as_bytes());
    let given = digest(&SHA256, attempt);
    verify_slices_are_equal(expected.as_ref(), given.as_ref()).is_ok()
}
