//! The keyspace: atomic steps on keys, expiry, and the layout of records in memory.
//!
//! A [`Store`] is a fixed number of shards, each a lock round one mapping of memory that holds a
//! small index and packed records. It reads no clock: callers take the time from a [`Clock`].
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-client`.

mod cell;
mod clock;
mod evict;
mod histories;
mod hot;
mod key;
mod load;
mod lone;
mod prefetch;
mod record;
mod saved;
mod shard;
mod step;
mod store;
mod sweep;
mod table;
mod tracking;
mod warm;

pub use crate::clock::{Clock, ClockError};
pub use crate::hot::{HotKeys, Sampler};
pub use crate::key::{Key, KeyHash};
pub use crate::load::Load;
pub use crate::saved::{Chunk, InvalidChunk};
pub use crate::shard::{CounterReport, KeyReport};
pub use crate::store::{Stats, Store};
pub use crate::sweep::Sweeper;
pub use crate::tracking::{Review, Sink};
