//! The global allocator. A proxied request makes about 45 allocations, and takes a tenth less CPU
//! with mimalloc than with glibc's.

use std::time::Duration;
use std::{io, thread};

use mimalloc::MiMalloc;

#[global_allocator]
static ALLOCATOR: MiMalloc = MiMalloc;

const PURGE_INTERVAL: Duration = Duration::from_secs(1);

/// mimalloc returns freed memory to the system after a delay, but only while it is being called. A
/// quiet server would keep all that it took to load a large file.
pub(crate) fn purge_in_background() -> io::Result<()> {
    thread::Builder::new().name("purge".into()).spawn(|| {
        loop {
            thread::sleep(PURGE_INTERVAL);
            mimalloc::collect(false);
        }
    })?;
    Ok(())
}
