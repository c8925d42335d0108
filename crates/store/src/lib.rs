//! The keyspace: atomic operations on keys, expiry, eviction, and the log of changes.
//!
//! A [`Store`] has more shards as it grows, each behind a lock. It reads no clock: callers take
//! the time from a [`Clock`]. From the top down, the modules are:
//!
//! | layer | modules |
//! |---|---|
//! | The public API | `store`, `key_operations`, `sweeper`, `clock`, `hot_keys`, `sampler` |
//! | All the shards | `shards`, `layout`, `eviction`, `rank`, `prefetcher`, `prefetch` |
//! | Decisions | `decide`, `several_keys`, `adjust`, `settlement`, `reservations` |
//! | Other operations on one shard | `open_key`, `edit`, `plain_counter`, `inspect`, `expiry` |
//! | Snapshots and replication | `chunk`, `save*`, `load*`, `restore*`, `shift`, `delta`, `replication` |
//! | One shard's data | `shard`, `table`, `key`, `side`, `blocks`, `change_log`, `changed_parts` |
//! | A key in the table | `record`, `cell`, `cell_layout`, `descriptors`, `packed_state`, `window` |
//! | A key in the side storage | `stored_entries`, `plain_log`, `item_tree`, `ledger*`, `reservation` |
//! | Memory | `ring`, `treap`, `arena`, `mapping` |
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-client`.

mod adjust;
mod arena;
mod blocks;
mod cell;
mod cell_layout;
mod change_log;
mod changed_parts;
mod chunk;
mod clock;
mod decide;
mod delta;
mod descriptors;
mod edit;
mod eviction;
mod expiry;
mod hot_keys;
mod inspect;
mod item_tree;
mod key;
mod key_operations;
mod layout;
mod ledger;
mod ledger_table;
mod load;
mod load_batch;
mod mapping;
mod open_key;
mod packed_state;
mod plain_counter;
mod plain_log;
mod prefetch;
mod prefetcher;
mod rank;
mod record;
mod replication;
mod reservation;
mod reservations;
mod restore;
mod restore_cell;
mod restore_log;
mod ring;
mod sampler;
mod save;
mod save_log;
mod saved_reservation;
mod settlement;
mod several_keys;
mod shard;
mod shards;
mod shift;
mod side;
mod store;
mod stored_entries;
mod sweeper;
mod table;
mod treap;
mod window;

pub use crate::chunk::{ChangeFormat, Chunk, InvalidChunk};
pub use crate::clock::{Clock, ClockError};
pub use crate::hot_keys::{HotKey, HotKeys};
pub use crate::inspect::{CounterReport, KeyReport, KeyType};
pub use crate::key::{Key, KeyHash};
pub use crate::load::LoadMode;
pub use crate::plain_counter::PlainCounter;
pub use crate::replication::{Review, Sink};
pub use crate::sampler::Sampler;
pub use crate::shard::Stats;
pub use crate::store::{ScanStep, Store};
pub use crate::sweeper::Sweeper;
