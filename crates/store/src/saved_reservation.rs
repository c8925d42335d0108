//! A reservation in snapshots and between nodes.
//!
//! The encoding is [postcard]'s, and times are microseconds since the epoch. Any change to the fields
//! or their order needs a new format.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tollgate_core::{
    Algorithm, MAX_AMOUNT, MAX_DRAIN_MS, MAX_DURATION_MS, MAX_LIMITS, Receipt, Taken, Time,
    TokenBucket, check_id,
};

use crate::cell::{Capacity, Cell};
use crate::chunk::{CounterName, InvalidChunk, KeyWriter, MAX_ENTRY_ID, SavedCell, require};
use crate::reservation::{Charge, Reservation};
use crate::shift::Shift;

#[derive(Serialize, Deserialize)]
struct SavedReservation<'a> {
    #[serde(with = "serde_bytes")]
    id: &'a [u8],
    lapses_at: u64,
    held_until: u64,
    #[serde(borrow)]
    charges: SmallVec<[SavedCharge<'a>; 2]>,
}

#[derive(Serialize, Deserialize)]
struct SavedCharge<'a> {
    #[serde(borrow)]
    counter: CounterName<'a>,
    capacity: u64,
    units: u64,
    receipt: SavedReceipt,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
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

/// Appends a reservation, as one of a key's saved cells.
pub(crate) fn save_reservation(reservation: &Reservation, out: &mut KeyWriter) {
    let saved = SavedReservation {
        id: reservation.id(),
        lapses_at: reservation.lapses_at().0,
        held_until: reservation.held_until().0,
        charges: reservation.charges().map(save_charge).collect(),
    };
    let bytes = postcard::to_io(&saved, Vec::with_capacity(128));
    out.push(&SavedCell::Reservation(
        &bytes.expect("a vector takes any bytes"),
    ));
}

fn save_charge(charge: Charge) -> SavedCharge {
    let receipt = match charge.taken.receipt {
        None => SavedReceipt::Void,
        Some(Receipt::Window(end)) => SavedReceipt::Window { end: end.0 },
        Some(Receipt::Entry(id)) => SavedReceipt::Entry { id },
        Some(Receipt::Bucket(bucket)) => SavedReceipt::Bucket {
            full_at: bucket.full_at.0,
            surplus: bucket.surplus,
            rate: bucket.rate,
        },
        Some(Receipt::Places(_)) => SavedReceipt::Places,
    };
    let cell = charge.cell;
    SavedCharge {
        counter: CounterName::new(charge.algorithm(), cell.window(), cell.name),
        capacity: cell.capacity.units(),
        units: charge.taken.units,
        receipt,
    }
}

/// Checks bytes from another store, and moves their times to our clock.
pub(crate) fn restore_reservation(bytes: &[u8], shift: Shift) -> Result<Reservation, InvalidChunk> {
    let saved: SavedReservation = postcard::from_bytes(bytes).map_err(|_| InvalidChunk)?;
    require(check_id(saved.id).is_ok() && saved.charges.len() <= MAX_LIMITS)?;
    let lapses_at = shift.checked_time(saved.lapses_at, MAX_DURATION_MS)?;
    let held_until = shift.checked_time(saved.held_until, MAX_DRAIN_MS)?;
    let mut reservation = Reservation::new(saved.id, lapses_at, held_until);
    for charge in &saved.charges {
        reservation.push(&restore_charge(charge, lapses_at, shift)?);
    }
    Ok(reservation)
}

fn restore_charge<'a>(
    saved: &SavedCharge<'a>,
    lapses_at: Time,
    shift: Shift,
) -> Result<Charge<'a>, InvalidChunk> {
    require((1..=MAX_AMOUNT).contains(&saved.units) && saved.capacity <= MAX_AMOUNT)?;
    let cell = Cell {
        capacity: Capacity::new(saved.capacity),
        ..saved.counter.to_cell()?
    };
    let receipt = match saved.receipt {
        SavedReceipt::Void => None,
        SavedReceipt::Window { end } => Some(Receipt::Window(shift.edge(end))),
        SavedReceipt::Entry { id } => {
            require(id <= MAX_ENTRY_ID)?;
            Some(Receipt::Entry(id))
        }
        SavedReceipt::Bucket {
            full_at,
            surplus,
            rate,
        } => Some(Receipt::Bucket(TokenBucket {
            full_at: shift.checked_time(full_at, MAX_DRAIN_MS)?,
            surplus,
            rate,
        })),
        SavedReceipt::Places => {
            require(cell.has_algorithm(Algorithm::Concurrent))?;
            Some(Receipt::Places(lapses_at))
        }
    };
    let taken = Taken {
        units: saved.units,
        receipt,
    };
    Ok(Charge { cell, taken })
}
