//! The keyspace: atomic operations on keys, expiry, eviction, and the log of changes.
//!
//! A [`Store`] has a fixed number of shards, each behind a lock. It reads no clock: callers take
//! the time from a [`Clock`]. From the top down, the modules are:
//!
//! | layer | modules |
//! |---|---|
//! | The public API | `store`, `sweeper`, `clock`, `hot_keys`, `sampler` |
//! | All the shards | `shards`, `eviction`, `prefetcher`, `prefetch` |
//! | Operations on one shard | `decide`, `fast_path`, `edit`, `inspect`, `expiry` |
//! | Snapshots and replication | `chunk`, `save`, `load`, `delta`, `restore`, `replication` |
//! | One shard's data | `shard`, `table`, `key`, `histories`, `change_log`, `changed_cells` |
//! | The layout in memory | `record`, `cell`, `packed_state`, `packed_history`, `window` |
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-client`.

mod cell;
mod change_log;
mod changed_cells;
mod chunk;
mod clock;
mod decide;
mod delta;
mod edit;
mod eviction;
mod expiry;
mod fast_path;
mod histories;
mod hot_keys;
mod inspect;
mod key;
mod load;
mod packed_history;
mod packed_state;
mod prefetch;
mod prefetcher;
mod record;
mod replication;
mod restore;
mod sampler;
mod save;
mod shard;
mod shards;
mod store;
mod sweeper;
mod table;
mod window;

pub use crate::chunk::{Chunk, InvalidChunk};
pub use crate::clock::{Clock, ClockError};
pub use crate::hot_keys::{HotKey, HotKeys};
pub use crate::inspect::{CounterReport, KeyReport};
pub use crate::key::{Key, KeyHash};
pub use crate::load::LoadMode;
pub use crate::replication::{ChangeFormat, Review, Sink};
pub use crate::sampler::Sampler;
pub use crate::shard::Stats;
pub use crate::store::Store;
pub use crate::sweeper::Sweeper;
