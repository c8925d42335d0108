//! What a hit with an id took from a key, in the words that a ledger holds.
//!
//! ```text
//! when it lapses
//! when the hit's hold ends
//! the length of its id, and then the id, padded to a word
//! for each counter that the hit took any units from:
//!     the counter's descriptor, as in `cell_layout`, and then its name, padded to a word
//!     the units, with the kind of the receipt in the highest byte
//!     the numbers of the receipt
//! ```

use bytemuck::cast_slice;
use smallvec::SmallVec;
use tollgate_core::{Algorithm, Receipt, Taken, Time, TokenBucket};

use crate::arena::{WORD_BYTES, words_for};
use crate::cell::{Cell, CellKind};
use crate::cell_layout::{descriptor_word, name_len_in, to_cell};
use crate::packed_state::PackedState;

const LAPSES_AT: usize = 0;
const HELD_UNTIL: usize = 1;
const ID_LEN: usize = 2;
const ID_START: usize = 3;

const KIND_SHIFT: u32 = 56;
const UNITS_MASK: u64 = (1 << KIND_SHIFT) - 1;
/// The counter has been reset, so nothing is given back to it.
const VOID: u64 = 0;
const WINDOW: u64 = 1;
const ENTRY: u64 = 2;
const BUCKET: u64 = 3;
/// The places lapse with the reservation.
const PLACES: u64 = 4;

pub(crate) struct Reservation {
    /// One on a few limits needs no allocation.
    words: SmallVec<[u64; 24]>,
}

/// The start of a reservation, which can be read without a copy of it.
#[derive(Clone, Copy)]
pub(crate) struct Head<'a> {
    pub(crate) id: &'a [u8],
    pub(crate) lapses_at: Time,
}

impl Head<'_> {
    #[inline]
    pub(crate) fn of(words: &[u64]) -> Head<'_> {
        Head {
            id: &cast_slice(&words[ID_START..])[..words[ID_LEN] as usize],
            lapses_at: Time(words[LAPSES_AT]),
        }
    }

    pub(crate) fn is_live(self, now: Time) -> bool {
        now < self.lapses_at
    }
}

/// What a hit took from one counter.
#[derive(Clone, Copy)]
pub(crate) struct Charge<'a> {
    /// The counter's cell. Its state means nothing.
    pub(crate) cell: Cell<'a>,
    pub(crate) taken: Taken,
}

impl Charge<'_> {
    pub(crate) fn algorithm(&self) -> Algorithm {
        let CellKind::Counter(algorithm) = self.cell.kind() else {
            unreachable!("only counters are charged");
        };
        algorithm
    }

    pub(crate) fn holds_places(&self) -> bool {
        matches!(self.taken.receipt, Some(Receipt::Places(_)))
    }

    /// The id of the log's entry that it made.
    pub(crate) fn entry_id(&self) -> Option<u64> {
        match self.taken.receipt? {
            Receipt::Entry(id) => Some(id),
            Receipt::Window(_) | Receipt::Bucket(_) | Receipt::Places(_) => None,
        }
    }
}

impl Reservation {
    /// One that has no charges yet.
    #[inline]
    pub(crate) fn new(id: &[u8], lapses_at: Time, held_until: Time) -> Reservation {
        let mut reservation = Reservation::copy_of(&[lapses_at.0, held_until.0, id.len() as u64]);
        reservation.push_bytes(id);
        reservation
    }

    /// `words` must be those of a reservation.
    #[inline]
    pub(crate) fn copy_of(words: &[u64]) -> Reservation {
        let words = SmallVec::from_slice(words);
        Reservation { words }
    }

    #[inline]
    pub(crate) fn words(&self) -> &[u64] {
        &self.words
    }

    #[inline]
    pub(crate) fn id(&self) -> &[u8] {
        Head::of(&self.words).id
    }

    #[inline]
    pub(crate) fn lapses_at(&self) -> Time {
        Time(self.words[LAPSES_AT])
    }

    pub(crate) fn set_lapses_at(&mut self, time: Time) {
        self.words[LAPSES_AT] = time.0;
    }

    pub(crate) fn held_until(&self) -> Time {
        Time(self.words[HELD_UNTIL])
    }

    pub(crate) fn push(&mut self, charge: &Charge) {
        self.words.push(descriptor_word(&charge.cell));
        self.push_bytes(charge.cell.name);
        let (kind, numbers): (u64, &[u64]) = match charge.taken.receipt {
            None => (VOID, &[]),
            Some(Receipt::Window(end)) => (WINDOW, &[end.0]),
            Some(Receipt::Entry(id)) => (ENTRY, &[id]),
            Some(Receipt::Bucket(it)) => (BUCKET, &[it.full_at.0, it.surplus, it.rate]),
            Some(Receipt::Places(_)) => (PLACES, &[]),
        };
        self.words.push(charge.taken.units | (kind << KIND_SHIFT));
        for number in numbers {
            self.words.push(*number);
        }
    }

    #[inline]
    pub(crate) fn charges(&self) -> Charges<'_> {
        let id_words = words_for::<u8>(self.words[ID_LEN] as usize);
        Charges {
            words: &self.words[ID_START + id_words..],
            lapses_at: self.lapses_at(),
        }
    }

    /// The charges that hold places on a `concurrent` counter.
    pub(crate) fn place_charges(&self) -> impl Iterator<Item = Charge<'_>> {
        self.charges().filter(Charge::holds_places)
    }

    /// A copy in which the charges that `is_void` picks give nothing back.
    pub(crate) fn with_void_charges(
        &self,
        mut is_void: impl FnMut(&Charge) -> bool,
    ) -> Reservation {
        let mut copy = Reservation::new(self.id(), self.lapses_at(), self.held_until());
        for mut charge in self.charges() {
            if is_void(&charge) {
                charge.taken.receipt = None;
            }
            copy.push(&charge);
        }
        copy
    }

    #[inline]
    fn push_bytes(&mut self, bytes: &[u8]) {
        let (whole_words, rest) = bytes.as_chunks::<WORD_BYTES>();
        for word in whole_words {
            self.words.push(u64::from_ne_bytes(*word));
        }
        if !rest.is_empty() {
            let mut word = [0; WORD_BYTES];
            word[..rest.len()].copy_from_slice(rest);
            self.words.push(u64::from_ne_bytes(word));
        }
    }
}

/// The iterator of [`Reservation::charges`].
pub(crate) struct Charges<'a> {
    /// Those that have not been read yet.
    words: &'a [u64],
    lapses_at: Time,
}

impl<'a> Charges<'a> {
    #[inline]
    fn word(&mut self) -> u64 {
        *self.words.split_off_first().expect("a charge is whole")
    }

    #[inline]
    fn bytes(&mut self, len: usize) -> &'a [u8] {
        let (words, rest) = self.words.split_at(words_for::<u8>(len));
        self.words = rest;
        &cast_slice(words)[..len]
    }
}

impl<'a> Iterator for Charges<'a> {
    type Item = Charge<'a>;

    #[inline]
    fn next(&mut self) -> Option<Charge<'a>> {
        let descriptor = *self.words.split_off_first()?;
        let name = self.bytes(name_len_in(descriptor));
        let units_and_kind = self.word();
        let receipt = match units_and_kind >> KIND_SHIFT {
            WINDOW => Some(Receipt::Window(Time(self.word()))),
            ENTRY => Some(Receipt::Entry(self.word())),
            BUCKET => Some(Receipt::Bucket(TokenBucket {
                full_at: Time(self.word()),
                surplus: self.word(),
                rate: self.word(),
            })),
            PLACES => Some(Receipt::Places(self.lapses_at)),
            _ => None,
        };
        Some(Charge {
            cell: to_cell(descriptor, name, PackedState::default()),
            taken: Taken {
                units: units_and_kind & UNITS_MASK,
                receipt,
            },
        })
    }
}
