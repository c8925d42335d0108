//! A key's reservations, in the side storage.
//!
//! Most keys have one at a time, and the ledger's block is then that reservation. A second makes
//! it a [`LedgerTable`], until it is empty.

use tollgate_core::Time;

use crate::arena::{Arena, BlockId};
use crate::ledger_table::{self, LedgerTable};
use crate::packed_state::PackedState;
use crate::reservation::{Head, Reservation};
use crate::side::SideStorage;

pub(crate) struct Ledger<'a> {
    side: &'a SideStorage,
    form: Form<'a>,
    now: Time,
}

enum Form<'a> {
    Empty,
    /// The reservation may have lapsed.
    Single {
        block: BlockId,
        lapses_at: Time,
    },
    Table(LedgerTable<'a>),
}

impl<'a> Ledger<'a> {
    /// The ledger of a cell with this state. After a change, the cell must be given its new state.
    pub(crate) fn open(side: &'a SideStorage, state: PackedState, now: Time) -> Ledger<'a> {
        let block = state.block();
        let form = if block == BlockId::NONE {
            Form::Empty
        } else if state.is_single_reservation() {
            let lapses_at = state.expires_at;
            Form::Single { block, lapses_at }
        } else {
            Form::Table(LedgerTable::open(side, block, now))
        };
        Ledger { side, form, now }
    }

    /// The state for the cell. A ledger with no live reservation is freed.
    pub(crate) fn into_state(mut self) -> PackedState {
        match self.form {
            Form::Single { block, lapses_at } if self.now < lapses_at => {
                PackedState::single_reservation(block, lapses_at)
            }
            Form::Empty | Form::Single { .. } => {
                self.free_single();
                PackedState::default()
            }
            Form::Table(table) => table.into_state(),
        }
    }

    /// How many reservations are live.
    pub(crate) fn count(&self) -> u64 {
        match &self.form {
            Form::Empty => 0,
            Form::Single { lapses_at, .. } => u64::from(self.now < *lapses_at),
            Form::Table(table) => table.count(),
        }
    }

    /// When the next reservation lapses.
    pub(crate) fn next_lapse(&self) -> Option<Time> {
        match &self.form {
            Form::Empty => None,
            Form::Single { lapses_at, .. } => (self.now < *lapses_at).then_some(*lapses_at),
            Form::Table(table) => table.next_lapse(),
        }
    }

    /// The live reservation with this id.
    #[inline]
    pub(crate) fn get(&self, id: &[u8]) -> Option<Reservation> {
        match &self.form {
            Form::Empty | Form::Single { .. } => self.single_if(|own_id| own_id == id),
            Form::Table(table) => table.get(id),
        }
    }

    /// Every live reservation, in no order.
    pub(crate) fn all(&self) -> impl Iterator<Item = Reservation> {
        let in_table = match &self.form {
            Form::Empty | Form::Single { .. } => None,
            Form::Table(table) => Some(table.all()),
        };
        in_table
            .into_iter()
            .flatten()
            .chain(self.single_if(|_| true))
    }

    /// Removes the reservation with this id, and returns it if it was live.
    #[inline]
    pub(crate) fn remove(&mut self, id: &[u8]) -> Option<Reservation> {
        if let Form::Table(table) = &mut self.form {
            return table.remove(id);
        }
        let removed = self.single_if(|own_id| own_id == id);
        if removed.is_some() {
            self.free_single();
        }
        removed
    }

    /// Adds a live reservation, in place of any with its id.
    pub(crate) fn insert(&mut self, reservation: &Reservation) {
        if let Form::Table(table) = &mut self.form {
            table.insert(reservation);
            return;
        }
        let other = self.single_if(|own_id| own_id != reservation.id());
        self.free_single();
        if let Some(other) = &other {
            let mut table = LedgerTable::open(self.side, BlockId::NONE, self.now);
            table.insert(other);
            table.insert(reservation);
            self.form = Form::Table(table);
        } else {
            let words = reservation.words();
            self.form = Form::Single {
                block: self.side.with_arena(|arena| arena.allocate_copy(words)),
                lapses_at: reservation.lapses_at(),
            };
        }
    }

    /// Frees the reservations that have lapsed beside live ones. The cell's state stays valid.
    pub(crate) fn reclaim_lapsed(&mut self) {
        if let Form::Table(table) = &mut self.form {
            table.reclaim_lapsed();
        }
    }

    /// The single reservation, if it is live and `has_wanted_id` says so.
    #[inline]
    fn single_if(&self, has_wanted_id: impl Fn(&[u8]) -> bool) -> Option<Reservation> {
        let Form::Single { block, .. } = self.form else {
            return None;
        };
        self.side.read_arena(|arena| {
            let words = arena.get(block);
            let head = Head::of(words);
            let is_wanted = head.is_live(self.now) && has_wanted_id(head.id);
            is_wanted.then(|| Reservation::copy_of(words))
        })
    }

    fn free_single(&mut self) {
        if let Form::Single { block, .. } = self.form {
            self.side.with_arena(|arena| arena.free(block));
            self.form = Form::Empty;
        }
    }
}

/// Frees all the blocks of a ledger that has any.
pub(crate) fn free(arena: &mut Arena, state: PackedState) {
    if state.is_single_reservation() {
        arena.free(state.block());
    } else {
        ledger_table::free(arena, state.block());
    }
}

/// Moves them to another arena, and returns the id that the ledger's own block has there.
pub(crate) fn transfer(from: &mut Arena, to: &mut Arena, state: PackedState) -> BlockId {
    if state.is_single_reservation() {
        from.transfer(to, state.block())
    } else {
        ledger_table::transfer(from, to, state.block())
    }
}
