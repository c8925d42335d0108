//! Memory that comes straight from the operating system, and goes straight back to it.
//!
//! All of a store's keys are in such mappings. The allocator would keep what they free, and the
//! process could then hold far more than its cap.

use std::alloc::{Layout, handle_alloc_error};

use memmap2::MmapMut;

pub(crate) const PAGE_BYTES: usize = 4096;

/// Zeroed memory of at least `bytes`. A page costs nothing until it is written to.
pub(crate) fn map(bytes: usize) -> MmapMut {
    let Ok(memory) = MmapMut::map_anon(bytes.next_multiple_of(PAGE_BYTES)) else {
        handle_alloc_error(Layout::new::<u8>());
    };
    // A huge page would make the unused half of a mapping resident. A kernel that has none refuses.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::NoHugePage);
    memory
}

/// Makes the first `bytes` resident in one call, which is quicker than a page fault for each page.
pub(crate) fn populate(memory: &MmapMut, bytes: usize) {
    // A kernel before 5.14 refuses, and then the pages come as they are written to.
    #[cfg(target_os = "linux")]
    let _ = memory.advise_range(memmap2::Advice::PopulateWrite, 0, bytes);
    #[cfg(not(target_os = "linux"))]
    let _ = (memory, bytes);
}

/// How much of a mapping is in use, and how much of that a rebuild would release.
#[derive(Clone, Copy)]
pub(crate) struct Occupancy {
    pub(crate) written_bytes: usize,
    pub(crate) dead_bytes: usize,
    /// Whether nothing in it is alive.
    pub(crate) is_empty: bool,
}

impl Occupancy {
    /// Whether a rebuild would release enough memory to be worth its time.
    pub(crate) fn needs_compaction(self) -> bool {
        self.has_dead_share(6) && (self.is_empty || self.dead_bytes > PAGE_BYTES)
    }

    /// Whether over one byte in `one_in` is dead, or all are.
    pub(crate) fn has_dead_share(self, one_in: usize) -> bool {
        self.dead_bytes > self.written_bytes / one_in || (self.is_empty && self.dead_bytes > 0)
    }
}
