//! A cell: one part of what a key holds, such as a counter or a ban.

use tollgate_core::{ALGORITHMS, Algorithm, Limit, Penalty, Time, Window, same_bytes};

use crate::arena::BlockId;
use crate::packed_state::{PackedState, StoredCounter};
use crate::side::SideStorage;
use crate::window::{decode_window, encode_window};

const KIND_SHIFT: u32 = 36;
const NAME_LEN_SHIFT: u32 = 40;
const WINDOW_MASK: u64 = (1 << KIND_SHIFT) - 1;
const KIND_MASK: u64 = 0b1111;
/// The kinds below this are for algorithms.
const FIRST_OTHER_KIND: u64 = 10;
/// The low bits that are dropped from an `f32` to make a [`Capacity`].
const CAPACITY_DROPPED_BITS: u32 = 15;

/// What a cell holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CellKind {
    Counter(Algorithm),
    Ban,
    Strikes,
    /// All of the key's reservations.
    Ledger,
    /// A key that has this cell has no other.
    Plain,
}

/// What tells a key's cells apart, together with the bytes of their names.
///
/// From the low bit, it has the window (36 bits), the kind (4) and the length of the name (7).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CellId(pub(crate) u64);

impl CellId {
    pub(crate) const BITS: u32 = 47;
    pub(crate) const BAN: CellId = CellId(FIRST_OTHER_KIND << KIND_SHIFT);
    pub(crate) const STRIKES: CellId = CellId((FIRST_OTHER_KIND + 1) << KIND_SHIFT);
    pub(crate) const LEDGER: CellId = CellId((FIRST_OTHER_KIND + 2) << KIND_SHIFT);
    pub(crate) const PLAIN: CellId = CellId((FIRST_OTHER_KIND + 3) << KIND_SHIFT);

    #[inline]
    pub(crate) fn counter(algorithm: Algorithm, window: Window, name: &[u8]) -> CellId {
        // A lease is no part of a counter's identity.
        let window = if algorithm == Algorithm::Concurrent {
            0
        } else {
            encode_window(window)
        };
        let kind = (algorithm as u64) << KIND_SHIFT;
        let name_len = (name.len() as u64) << NAME_LEN_SHIFT;
        CellId(window | kind | name_len)
    }

    #[inline]
    fn of(limit: &Limit) -> CellId {
        CellId::counter(limit.algorithm(), limit.window(), limit.name())
    }

    #[inline]
    fn kind_code(self) -> u64 {
        (self.0 >> KIND_SHIFT) & KIND_MASK
    }

    #[inline]
    pub(crate) fn is_counter(self) -> bool {
        self.kind_code() < FIRST_OTHER_KIND
    }

    #[inline]
    pub(crate) fn name_len(self) -> usize {
        (self.0 >> NAME_LEN_SHIFT) as usize
    }
}

/// A limit's capacity, rounded down to nine significant bits. Only eviction uses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Capacity(pub(crate) u16);

impl Capacity {
    #[inline]
    pub(crate) fn new(units: u64) -> Capacity {
        // The cast goes through `i64`, which x86-64 converts in one instruction.
        Capacity(((units as i64 as f32).to_bits() >> CAPACITY_DROPPED_BITS) as u16)
    }

    pub(crate) fn units(self) -> u64 {
        f32::from_bits(u32::from(self.0) << CAPACITY_DROPPED_BITS) as u64
    }
}

/// A cell that has been read from a record, or is to be written to one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell<'a> {
    pub(crate) id: CellId,
    pub(crate) name: &'a [u8],
    /// The capacity that the last command named.
    pub(crate) capacity: Capacity,
    pub(crate) state: PackedState,
}

impl<'a> Cell<'a> {
    #[inline]
    pub(crate) fn counter(limit: &'a Limit, state: PackedState) -> Cell<'a> {
        Cell {
            id: CellId::of(limit),
            name: limit.name(),
            capacity: Capacity::new(limit.capacity()),
            state,
        }
    }

    /// A cell that is not a counter.
    pub(crate) fn unnamed(id: CellId, state: PackedState) -> Cell<'a> {
        Cell {
            state,
            ..Cell::unused(id, &[])
        }
    }

    pub(crate) fn ban(until: Time) -> Cell<'a> {
        Cell::unnamed(CellId::BAN, PackedState::penalty(0, until))
    }

    pub(crate) fn strikes(count: u64, until: Time) -> Cell<'a> {
        Cell::unnamed(CellId::STRIKES, PackedState::penalty(count, until))
    }

    /// A cell that has expired, and has no block.
    pub(crate) fn unused(id: CellId, name: &'a [u8]) -> Cell<'a> {
        Cell {
            id,
            name,
            capacity: Capacity::default(),
            state: PackedState::default(),
        }
    }

    /// The two cells that store a penalty. Either may have expired.
    pub(crate) fn penalty(penalty: &Penalty) -> [Cell<'a>; 2] {
        [
            Cell::ban(penalty.banned_until),
            Cell::strikes(penalty.strikes, penalty.strikes_until),
        ]
    }

    /// If this cell is a ban or a count of strikes, copies it into `penalty`.
    #[inline]
    pub(crate) fn copy_to_penalty(&self, penalty: &mut Penalty) {
        if self.id == CellId::BAN {
            penalty.banned_until = self.state.expires_at;
        } else if self.id == CellId::STRIKES {
            penalty.strikes = self.state.strikes();
            penalty.strikes_until = self.state.expires_at;
        }
    }

    #[inline]
    pub(crate) fn kind(&self) -> CellKind {
        match self.id {
            CellId::BAN => CellKind::Ban,
            CellId::STRIKES => CellKind::Strikes,
            CellId::LEDGER => CellKind::Ledger,
            CellId::PLAIN => CellKind::Plain,
            id => CellKind::Counter(ALGORITHMS[id.kind_code() as usize]),
        }
    }

    #[inline]
    pub(crate) fn is_counter(&self) -> bool {
        self.id.is_counter()
    }

    #[inline]
    pub(crate) fn is_penalty(&self) -> bool {
        self.id == CellId::BAN || self.id == CellId::STRIKES
    }

    #[inline]
    pub(crate) fn has_algorithm(&self, algorithm: Algorithm) -> bool {
        self.id.kind_code() == algorithm as u64
    }

    #[inline]
    pub(crate) fn is_reserved_log(&self) -> bool {
        self.has_algorithm(Algorithm::Log) && self.state.is_reserved_log()
    }

    /// Whether this is the counter that `limit` names.
    #[inline(always)]
    pub(crate) fn is_counter_of(&self, limit: &Limit) -> bool {
        self.has_same_identity(&Cell::unused(CellId::of(limit), limit.name()))
    }

    /// Whether both are states of the same part of a key.
    #[inline(always)]
    pub(crate) fn has_same_identity(&self, other: &Cell) -> bool {
        // Equal ids have names of equal length, so empty names need no comparison.
        self.id == other.id && (self.name.is_empty() || same_bytes(self.name, other.name))
    }

    /// The window of a counter. It means nothing for a `concurrent` one.
    #[inline]
    pub(crate) fn window(&self) -> Window {
        decode_window(self.id.0 & WINDOW_MASK).expect("an id is made from a valid window")
    }

    #[inline]
    pub(crate) fn is_live(&self, now: Time) -> bool {
        now < self.state.expires_at
    }

    /// The counter that this cell, which has this algorithm, has become by `now`.
    pub(crate) fn to_counter<'s>(
        self,
        algorithm: Algorithm,
        side: &'s SideStorage,
        now: Time,
    ) -> StoredCounter<'s> {
        self.state.to_counter(algorithm, self.window(), side, now)
    }

    /// The cell's block in the side storage, if it has one.
    #[inline]
    pub(crate) fn block(&self) -> BlockId {
        let may_have_block = self.has_algorithm(Algorithm::Log)
            || self.has_algorithm(Algorithm::Concurrent)
            || self.id == CellId::LEDGER;
        if may_have_block {
            self.state.block()
        } else {
            BlockId::NONE
        }
    }
}
