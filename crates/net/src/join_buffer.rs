//! Turns a small vectored write into a plain one.

use std::io::IoSlice;

use arrayvec::ArrayVec;

const MAX_JOINED_BYTES: usize = 2048;

/// Room on the stack for a small message. `writev` passes through the kernel's file layer and `send`
/// does not, which saves more than the copy costs.
#[derive(Default)]
pub struct JoinBuffer(ArrayVec<u8, MAX_JOINED_BYTES>);

impl JoinBuffer {
    /// The slices as one, if they fit.
    pub fn join(&mut self, slices: &[IoSlice<'_>]) -> Option<&[u8]> {
        self.0.clear();
        for slice in slices {
            self.0.try_extend_from_slice(slice).ok()?;
        }
        Some(&self.0)
    }
}
