//! A value that is read without a lock while it is replaced.

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use crossbeam_epoch::{self as epoch, Atomic, Owned};

/// A value that is read often and replaced seldom. The pointer in it is never null.
pub struct Swap<T: Send + Sync + 'static>(Atomic<T>);

impl<T: Send + Sync + 'static> Swap<T> {
    /// Holds `value`.
    pub fn new(value: T) -> Swap<T> {
        Swap(Atomic::new(value))
    }

    /// Looks at the present value.
    pub fn read<R>(&self, look: impl FnOnce(&T) -> R) -> R {
        let guard = epoch::pin();
        // SAFETY: the pointer is never null, and a value that has been swapped out is destroyed only
        // after every thread that was pinned at the time, as this one is, has unpinned.
        look(unsafe { self.0.load(Acquire, &guard).deref() })
    }

    /// Puts `value` in place. The old one is dropped once nobody can be looking at it.
    pub fn replace(&self, value: T) {
        let guard = epoch::pin();
        let old = self.0.swap(Owned::new(value), AcqRel, &guard);
        // SAFETY: the swap took out the only shared pointer to `old`, so no later reader can reach it
        // and no other writer has it. `T` may be dropped on any thread, at any later time.
        unsafe { guard.defer_destroy(old) };
        guard.flush();
    }
}

impl<T: Send + Sync + 'static> Drop for Swap<T> {
    fn drop(&mut self) {
        // SAFETY: `&mut self` means that there are no readers, and the pointer is never null.
        drop(unsafe { self.0.load(Relaxed, epoch::unprotected()).into_owned() });
    }
}
