//! Ranks keys for eviction, by what forgetting each would give away.
//!
//! An evicted client starts again from nothing. So a counter is worth the share of its capacity that
//! is in use, times how long that usage would have lasted. A key is worth as much as its best cell.

use tollgate_core::{Algorithm, window_millis_at};

use crate::cell::{Cell, CellKind};
use crate::plain_counter::PlainCounter;
use crate::record::Record;
use crate::shard::Shard;

const HOUR_MS: u64 = 3_600_000;
/// A client at its limit is being held back, so it is worth at least this, however short its window.
const HIGH_WORTH_MS: u64 = 12 * HOUR_MS;
/// A plain counter has no limit that the store knows, so it is taken to have this much room left.
const PLAIN_HEADROOM: u64 = 100;
/// A plain counter that lasts longer, or for ever, counts as lasting this long.
const MAX_PLAIN_TTL_MS: u64 = 31 * 24 * HOUR_MS;

/// How much it matters to keep a key, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    Low,
    /// The key is worth at least [`HIGH_WORTH_MS`].
    High,
    Banned,
}

/// A key's rank. The fields are compared in this order, and the least key is evicted first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub(crate) priority: Priority,
    worth: Worth,
    age_rank: usize,
    pub(crate) offset: usize,
}

/// What forgetting a cell would give away.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Worth {
    /// Milliseconds of a whole capacity.
    ms: u64,
    units: u64,
}

impl Rank {
    pub(crate) fn of(shard: &Shard, record: Record) -> Rank {
        let mut worth = Worth::default();
        let mut is_banned = false;
        for cell in record.live_cells(shard.now()) {
            worth = worth.max(Worth::of(shard, &cell));
            is_banned |= cell.kind() == CellKind::Ban;
        }
        let priority = if is_banned {
            Priority::Banned
        } else if worth.ms >= HIGH_WORTH_MS {
            Priority::High
        } else {
            Priority::Low
        };
        // Records are appended, so an older one has a lower offset.
        let age_rank = match priority {
            // A new client needs time to build up usage.
            Priority::Low => record.offset(),
            // A flood of new keys with a limit of 1 must not push out the existing clients.
            Priority::High | Priority::Banned => usize::MAX - record.offset(),
        };
        Rank {
            priority,
            worth,
            age_rank,
            offset: record.offset(),
        }
    }
}

impl Worth {
    fn of(shard: &Shard, cell: &Cell) -> Worth {
        let ttl_ms = shard.now().ms_until(cell.state.expires_at);
        match cell.kind() {
            CellKind::Counter(algorithm) => Worth::of_counter(shard, cell, algorithm, ttl_ms),
            CellKind::Ban | CellKind::Ledger => Worth {
                ms: ttl_ms,
                units: 0,
            },
            CellKind::Strikes => Worth {
                ms: ttl_ms.max(HIGH_WORTH_MS),
                units: u64::MAX,
            },
            CellKind::Plain => {
                let used = PlainCounter::unpack(cell.state).value.unsigned_abs();
                Worth::of_share(used, used + PLAIN_HEADROOM, ttl_ms.min(MAX_PLAIN_TTL_MS))
            }
        }
    }

    fn of_counter(shard: &Shard, cell: &Cell, algorithm: Algorithm, ttl_ms: u64) -> Worth {
        let used = cell.to_counter(algorithm, shard.side(), shard.now()).used();
        let capacity = cell.capacity.units();
        if used < capacity {
            return Worth::of_share(used, capacity, ttl_ms);
        }
        // Full counters go by their whole window, so that those of one limit differ only in age.
        let window_ms = if algorithm == Algorithm::Concurrent {
            0
        } else {
            window_millis_at(cell.window(), shard.now())
        };
        Worth {
            ms: window_ms.max(HIGH_WORTH_MS),
            units: used,
        }
    }

    fn of_share(used: u64, capacity: u64, ttl_ms: u64) -> Worth {
        Worth {
            ms: (used as f64 / capacity as f64 * ttl_ms as f64) as u64,
            units: used,
        }
    }
}
