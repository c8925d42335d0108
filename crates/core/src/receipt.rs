//! Where a hit's cost has gone in a counter, so that it can be given back later.

use crate::{Time, TokenBucket};

/// Where a hit's cost has gone in one counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receipt {
    /// Into the `fixed` or `sliding` window that ends at this time.
    Window(Time),
    /// Into the entry of a `log` that has this id.
    Entry(u64),
    /// Into a `token` or `leaky` bucket, which it left in this state.
    Bucket(TokenBucket),
    /// Into the places of a `concurrent` counter that lapse at this time.
    Places(Time),
}
