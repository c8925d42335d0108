//! What the machine allows this process.

use std::io;

use sysinfo::{ProcessesToUpdate, System};

/// Descriptors kept back from clients, for listeners, runtimes, snapshots and peers.
const RESERVED_FILES: usize = 32;
/// What a thread's runtime takes.
const FILES_PER_THREAD: usize = 4;

/// The memory of the machine, or of this process's cgroup if that is less.
pub(crate) fn memory_bytes() -> Option<usize> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let mut bytes = system.total_memory();
    if let Some(limit) = cgroup_memory_bytes(&mut system) {
        bytes = bytes.min(limit);
    }
    if bytes == 0 {
        return None;
    }
    Some(usize::try_from(bytes).unwrap_or(usize::MAX))
}

fn cgroup_memory_bytes(system: &mut System) -> Option<u64> {
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
    Some(system.process(pid)?.cgroup_limits()?.total_memory)
}

/// Raises the limit on open files as far as it goes, and gives it.
pub(crate) fn raise_file_limit() -> io::Result<usize> {
    let files = rlimit::increase_nofile_limit(u64::MAX)?;
    Ok(usize::try_from(files).unwrap_or(usize::MAX))
}

/// Raises the limit on open files, and gives how many connections it leaves room for.
pub(crate) fn room_for_connections(threads: usize) -> io::Result<usize> {
    let reserved = RESERVED_FILES + FILES_PER_THREAD * threads;
    Ok(raise_file_limit()?.saturating_sub(reserved).max(1))
}
