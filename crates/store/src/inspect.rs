//! Reads what a key holds, without changing it.

use tollgate_core::{
    Algorithm, InvalidLimit, Limit, MAX_COUNTERS, MAX_LIMITS, Penalty, Request, Time,
    window_millis_at,
};

use crate::cell::{CellId, CellKind};
use crate::key::Key;
use crate::plain_counter::PlainCounter;
use crate::record::Record;
use crate::reservations;
use crate::shard::Shard;

/// What kind of key it is. No key is ever both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyType {
    /// It has counters for limits, a ban, strikes or reservations.
    Limits,
    /// It is a [`PlainCounter`].
    Plain,
}

/// One counter, as `RL.INSPECT` shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CounterReport {
    /// Empty if the counter has no name.
    pub name: Vec<u8>,
    /// How it counts.
    pub algorithm: Algorithm,
    /// The length of its window now. A `concurrent` counter has none, and gives 0.
    pub window_ms: u64,
    /// Whole units in use.
    pub used: u64,
    /// How long until all of its usage has expired.
    pub reset_ms: u64,
}

/// All that a key holds. It is empty for a plain counter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyReport {
    /// Its live counters.
    pub counters: Vec<CounterReport>,
    /// Its ban and strikes.
    pub penalty: Penalty,
    /// How many live reservations it has.
    pub reservations: u64,
}

pub(crate) fn inspect(shard: &Shard, key: Key) -> KeyReport {
    let now = shard.now();
    let Some(record) = shard.live_record(key) else {
        return KeyReport::default();
    };
    let mut counters = Vec::new();
    for cell in record.live_cells(now) {
        let CellKind::Counter(algorithm) = cell.kind() else {
            continue;
        };
        let counter = cell.to_counter(algorithm, shard.side(), now);
        let has_window = algorithm != Algorithm::Concurrent;
        counters.push(CounterReport {
            name: cell.name.to_vec(),
            algorithm,
            window_ms: if has_window {
                window_millis_at(cell.window(), now)
            } else {
                0
            },
            used: counter.used(),
            reset_ms: counter.reset_ms(),
        });
    }
    KeyReport {
        counters,
        penalty: penalty_of(Some(record), now),
        reservations: reservations::ledger_of(shard, Some(record)).count(),
    }
}

pub(crate) fn key_type(shard: &Shard, key: Key) -> Option<KeyType> {
    let cell = shard.record_of(key)?.live_cells(shard.now()).next()?;
    if cell.id == CellId::PLAIN {
        Some(KeyType::Plain)
    } else {
        Some(KeyType::Limits)
    }
}

/// How long until the key expires, if it exists. It is `u64::MAX` if it never does.
pub(crate) fn ttl_ms(shard: &Shard, key: Key) -> Option<u64> {
    let now = shard.now();
    let record = shard.live_record(key)?;
    let Some(cell) = record.live_cell(CellId::PLAIN, now) else {
        return Some(now.ms_until(record.expires_at()));
    };
    match PlainCounter::unpack(cell.state).expires_at_ms {
        Some(expires_at_ms) => Some(expires_at_ms - now.as_ms()),
        None => Some(u64::MAX),
    }
}

pub(crate) fn record_bytes(shard: &Shard, key: Key) -> usize {
    shard
        .record_of(key)
        .map_or(0, |record| record.bytes().len())
}

/// The key's record, if it has one. A plain counter is an error.
pub(crate) fn record_with_limits<'a>(
    shard: &'a Shard,
    key: Key,
) -> Result<Option<Record<'a>>, InvalidLimit> {
    let record = shard.record_of(key);
    check_has_limits(record, shard.now())?;
    Ok(record)
}

/// Refuses a plain counter.
#[inline(always)]
pub(crate) fn check_has_limits(record: Option<Record>, now: Time) -> Result<(), InvalidLimit> {
    match record.and_then(|record| record.live_cell(CellId::PLAIN, now)) {
        Some(_) => Err(InvalidLimit::WrongType),
        None => Ok(()),
    }
}

/// How long the key is still banned for.
#[inline(always)]
pub(crate) fn ban_ms(record: Option<Record>, now: Time) -> u64 {
    match record.and_then(|record| record.live_cell(CellId::BAN, now)) {
        Some(ban) => now.ms_until(ban.state.expires_at),
        None => 0,
    }
}

pub(crate) fn penalty_of(record: Option<Record>, now: Time) -> Penalty {
    let mut penalty = Penalty::default();
    if let Some(record) = record {
        for cell in record.live_cells(now) {
            cell.copy_to_penalty(&mut penalty);
        }
    }
    penalty
}

/// Refuses to record on `limits` if that could leave the key with over [`MAX_COUNTERS`] counters.
#[inline(always)]
pub(crate) fn check_room_for_counters<'a>(
    record: Option<Record>,
    request: &Request,
    limits: impl Iterator<Item = &'a Limit>,
    now: Time,
) -> Result<(), InvalidLimit> {
    match record {
        Some(record) if record.max_cell_count() + MAX_LIMITS > MAX_COUNTERS => {
            check_room_in_large_record(record, request, limits, now)
        }
        Some(_) | None => Ok(()),
    }
}

#[cold]
fn check_room_in_large_record<'a>(
    record: Record,
    request: &Request,
    limits: impl Iterator<Item = &'a Limit>,
    now: Time,
) -> Result<(), InvalidLimit> {
    let mut counters = record.live_counter_count(now);
    for limit in limits {
        let may_record = limit.count() > 0 && request.cost_on(limit) > 0;
        if may_record && counters + MAX_LIMITS > MAX_COUNTERS {
            counters += usize::from(!record.live_cells(now).any(|cell| cell.is_counter_of(limit)));
        }
    }
    if counters > MAX_COUNTERS {
        return Err(InvalidLimit::TooManyCounters);
    }
    Ok(())
}
