//! What a hit with an id took from a key. A ledger, a snapshot and a replica all hold these bytes.
//!
//! The encoding is [postcard]'s, and times are microseconds since the epoch. Any change to the fields
//! or their order needs a new format.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tollgate_core::{
    Algorithm, Limit, MAX_AMOUNT, MAX_DRAIN_MS, MAX_DURATION_MS, MAX_LIMITS, Receipt, Taken, Time,
    TokenBucket, check_id,
};

use crate::cell::{Capacity, Cell};
use crate::chunk::{CounterName, InvalidChunk, MAX_ENTRY_ID, require};
use crate::shift::Shift;

/// Enough for a reservation on several limits, so that encoding one seldom allocates.
pub(crate) type ReservationBytes = SmallVec<[u8; 256]>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Reservation<'a> {
    #[serde(borrow)]
    pub(crate) head: Head<'a>,
    /// When the hit's hold ends.
    pub(crate) held_until: u64,
    /// One for each counter that the hit took any units from.
    #[serde(borrow)]
    pub(crate) charges: SmallVec<[Charge<'a>; 4]>,
}

/// The start of a reservation, which can be read without the rest.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Head<'a> {
    #[serde(with = "serde_bytes")]
    pub(crate) id: &'a [u8],
    pub(crate) lapses_at: u64,
}

impl<'a> Head<'a> {
    /// Reads bytes that a ledger holds.
    pub(crate) fn of(bytes: &'a [u8]) -> Head<'a> {
        postcard::from_bytes(bytes).expect("a ledger holds valid reservations")
    }

    pub(crate) fn is_live(self, now: Time) -> bool {
        now.0 < self.lapses_at
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Charge<'a> {
    #[serde(borrow)]
    counter: CounterName<'a>,
    capacity: u64,
    pub(crate) units: u64,
    receipt: SavedReceipt,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum SavedReceipt {
    /// The counter has been reset, so nothing is given back to it.
    Void,
    Window {
        end: u64,
    },
    Entry {
        id: u64,
    },
    Bucket {
        full_at: u64,
        surplus: u64,
        rate: u64,
    },
    /// The places lapse with the reservation.
    Places,
}

impl<'a> Reservation<'a> {
    /// Reads bytes that a ledger holds.
    pub(crate) fn of(bytes: &'a [u8]) -> Reservation<'a> {
        postcard::from_bytes(bytes).expect("a ledger holds valid reservations")
    }

    /// Checks bytes from another store, and moves their times to our clock.
    pub(crate) fn restore(bytes: &'a [u8], shift: Shift) -> Result<Reservation<'a>, InvalidChunk> {
        let mut reservation: Reservation = postcard::from_bytes(bytes).map_err(|_| InvalidChunk)?;
        require(check_id(reservation.head.id).is_ok())?;
        require(reservation.charges.len() <= MAX_LIMITS)?;
        let head = &mut reservation.head;
        head.lapses_at = shift.checked_time(head.lapses_at, MAX_DURATION_MS)?.0;
        reservation.held_until = shift.checked_time(reservation.held_until, MAX_DRAIN_MS)?.0;
        for charge in &mut reservation.charges {
            charge.restore(shift)?;
        }
        Ok(reservation)
    }

    pub(crate) fn to_bytes(&self) -> ReservationBytes {
        postcard::to_extend(self, ReservationBytes::new()).expect("a vector takes any bytes")
    }

    pub(crate) fn lapses_at(&self) -> Time {
        Time(self.head.lapses_at)
    }

    /// The charges that hold places on a `concurrent` counter.
    pub(crate) fn place_charges(&self) -> impl Iterator<Item = &Charge<'_>> {
        self.charges.iter().filter(|charge| charge.holds_places())
    }

    /// What the hit took from one counter.
    pub(crate) fn taken(&self, charge: &Charge) -> Taken {
        let receipt = match charge.receipt {
            SavedReceipt::Void => None,
            SavedReceipt::Window { end } => Some(Receipt::Window(Time(end))),
            SavedReceipt::Entry { id } => Some(Receipt::Entry(id)),
            SavedReceipt::Bucket {
                full_at,
                surplus,
                rate,
            } => Some(Receipt::Bucket(TokenBucket {
                full_at: Time(full_at),
                surplus,
                rate,
            })),
            SavedReceipt::Places => Some(Receipt::Places(self.lapses_at())),
        };
        Taken {
            units: charge.units,
            receipt,
        }
    }
}

impl<'a> Charge<'a> {
    pub(crate) fn new(limit: &'a Limit, units: u64, receipt: Receipt) -> Charge<'a> {
        let receipt = match receipt {
            Receipt::Window(end) => SavedReceipt::Window { end: end.0 },
            Receipt::Entry(id) => SavedReceipt::Entry { id },
            Receipt::Bucket(bucket) => SavedReceipt::Bucket {
                full_at: bucket.full_at.0,
                surplus: bucket.surplus,
                rate: bucket.rate,
            },
            Receipt::Places(_) => SavedReceipt::Places,
        };
        Charge {
            counter: CounterName::new(limit.algorithm(), limit.window(), limit.name()),
            capacity: limit.capacity(),
            units,
            receipt,
        }
    }

    /// The counter's cell, with no state.
    pub(crate) fn cell(&self) -> Cell<'a> {
        Cell {
            capacity: Capacity::new(self.capacity),
            ..self
                .counter
                .to_cell()
                .expect("it was checked when it was loaded")
        }
    }

    pub(crate) fn holds_places(&self) -> bool {
        self.receipt == SavedReceipt::Places
    }

    /// The id of the log's entry that it made.
    pub(crate) fn entry_id(&self) -> Option<u64> {
        match self.receipt {
            SavedReceipt::Entry { id } => Some(id),
            SavedReceipt::Void
            | SavedReceipt::Window { .. }
            | SavedReceipt::Bucket { .. }
            | SavedReceipt::Places => None,
        }
    }

    /// Makes it give nothing back, and returns whether it would have.
    pub(crate) fn void(&mut self) -> bool {
        std::mem::replace(&mut self.receipt, SavedReceipt::Void) != SavedReceipt::Void
    }

    fn restore(&mut self, shift: Shift) -> Result<(), InvalidChunk> {
        let cell = self.counter.to_cell()?;
        require((1..=MAX_AMOUNT).contains(&self.units) && self.capacity <= MAX_AMOUNT)?;
        match &mut self.receipt {
            SavedReceipt::Void => {}
            SavedReceipt::Window { end } => *end = shift.edge(*end).0,
            SavedReceipt::Entry { id } => require(*id <= MAX_ENTRY_ID)?,
            SavedReceipt::Bucket { full_at, .. } => {
                *full_at = shift.checked_time(*full_at, MAX_DRAIN_MS)?.0;
            }
            SavedReceipt::Places => require(cell.has_algorithm(Algorithm::Concurrent))?,
        }
        Ok(())
    }
}
