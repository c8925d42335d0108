//! Counts forks. Every call must know whether there has been one, and `getpid` is a system call
//! that can cost more than a hit.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static FORKS: AtomicU64 = AtomicU64::new(0);

/// A number that is greater in a child than in its parent, once [`watch`] has been called.
pub(crate) fn generation() -> u64 {
    FORKS.load(Relaxed)
}

/// Starts to count. Calling it again does no harm.
#[expect(unsafe_code, reason = "std has no way to learn of a fork")]
pub(crate) fn watch() -> io::Result<()> {
    extern "C" fn count_fork() {
        FORKS.fetch_add(1, Relaxed);
    }
    // SAFETY: The handler only changes an atomic, which a child may do before it returns from `fork`.
    match unsafe { libc::pthread_atfork(None, None, Some(count_fork)) } {
        0 => Ok(()),
        code => Err(io::Error::from_raw_os_error(code)),
    }
}
