//! Keeps a key's ledger and the places of its `concurrent` counters in step.

use tollgate_core::{MAX_COUNTERS, MAX_RESERVATIONS, MAX_USAGE, Time};

use crate::cell::{Cell, CellId};
use crate::key::Key;
use crate::ledger::Ledger;
use crate::open_key::{OpenKey, edit_key};
use crate::packed_state::PackedState;
use crate::record::Record;
use crate::reservation::{Charge, Reservation};
use crate::shard::{Logging, Shard};

/// A replica whose clock is behind its owner's still has some that have lapsed there.
const MAX_LOADED_RESERVATIONS: u64 = 2 * MAX_RESERVATIONS;

/// The key's ledger, to be read. It is empty if the key has no record.
pub(crate) fn ledger_of<'a>(shard: &'a Shard, record: Option<Record>) -> Ledger<'a> {
    let cell = record.and_then(|record| record.live_cell(CellId::LEDGER, shard.now()));
    let state = cell.map(|cell| cell.state).unwrap_or_default();
    Ledger::open(shard.side(), state, shard.now())
}

/// Puts a live reservation in the ledger. Its places must be held already.
pub(crate) fn record(shard: &mut Shard, key: &mut OpenKey, reservation: &Reservation) {
    edit_ledger(shard, key, |ledger| ledger.insert(reservation));
    shard.expect_expiry(reservation.lapses_at());
    key.log_reservation(shard, reservation.id());
}

/// Takes a reservation out of the ledger, if it is live. Its places must then be freed.
#[inline]
pub(crate) fn take(shard: &mut Shard, key: &mut OpenKey, id: &[u8]) -> Option<Reservation> {
    let mut taken = None;
    edit_ledger(shard, key, |ledger| taken = ledger.remove(id));
    if taken.is_some() {
        key.log_reservation(shard, id);
    }
    taken
}

pub(crate) fn free_places<'a>(
    shard: &mut Shard,
    key: &mut OpenKey<'a>,
    reservation: &'a Reservation,
) {
    for charge in reservation.place_charges() {
        move_places(shard, key, &charge, Some(reservation.lapses_at()), None);
    }
}

/// Makes a reservation lapse at another time. Returns whether it was live.
pub(crate) fn renew(shard: &mut Shard, key: Key, id: &[u8], lapses_at: Time) -> bool {
    let Some(mut reservation) = ledger_of(shard, shard.record_of(key)).get(id) else {
        return false;
    };
    let from = Some(reservation.lapses_at());
    reservation.set_lapses_at(lapses_at);
    for charge in reservation.place_charges() {
        edit_key(shard, key, Logging::Logged, |shard, key| {
            move_places(shard, key, &charge, from, Some(lapses_at));
        });
    }
    edit_key(shard, key, Logging::Logged, |shard, key| {
        record(shard, key, &reservation);
    });
    true
}

/// Makes every reservation give nothing back to the counters that `is_removed` picks.
pub(crate) fn void_charges(shard: &mut Shard, key: Key, is_removed: impl Fn(&Cell) -> bool) {
    let is_void = |charge: &Charge| charge.taken.receipt.is_some() && is_removed(&charge.cell);
    let mut changed = Vec::new();
    for reservation in ledger_of(shard, shard.record_of(key)).all() {
        if reservation.charges().any(|charge| is_void(&charge)) {
            changed.push(reservation.with_void_charges(is_void));
        }
    }
    if changed.is_empty() {
        return;
    }
    edit_key(shard, key, Logging::Logged, |shard, key| {
        edit_ledger(shard, key, |ledger| {
            for reservation in &changed {
                ledger.insert(reservation);
            }
        });
    });
    // With no list, the replicas are sent the whole key, and so drop the places that it has lost.
    shard.take_changed_parts(key.bytes);
}

/// Ends a replica's copy of a reservation, if it has one.
pub(crate) fn drop_loaded(shard: &mut Shard, key: Key, id: &[u8]) {
    let taken;
    let mut key = OpenKey::open(shard, key, Logging::Unlogged);
    taken = take(shard, &mut key, id);
    if let Some(reservation) = &taken {
        free_places(shard, &mut key, reservation);
    }
    key.close(shard);
}

/// Loads an owner's reservation, in place of any with its id.
pub(crate) fn replace(shard: &mut Shard, key: Key, reservation: &Reservation) {
    drop_loaded(shard, key, reservation.id());
    load(
        shard,
        key,
        reservation,
        MAX_LOADED_RESERVATIONS,
        Logging::Unlogged,
    );
}

/// Loads a reservation, unless the key has one with its id that lasts as long.
pub(crate) fn merge(shard: &mut Shard, key: Key, reservation: &Reservation) {
    let id = reservation.id();
    match ledger_of(shard, shard.record_of(key)).get(id) {
        None => load(shard, key, reservation, MAX_RESERVATIONS, Logging::Logged),
        Some(own) if own.lapses_at() < reservation.lapses_at() => {
            renew(shard, key, id, reservation.lapses_at());
        }
        Some(_) => {}
    }
}

fn load(shard: &mut Shard, key: Key, reservation: &Reservation, max_count: u64, logging: Logging) {
    let lapses_at = reservation.lapses_at();
    let count = ledger_of(shard, shard.record_of(key)).count();
    if count >= max_count || lapses_at <= shard.now() {
        return;
    }
    let mut loaded = Reservation::new(reservation.id(), lapses_at, reservation.held_until());
    for mut charge in reservation.charges() {
        if let Some(id) = charge.entry_id() {
            shard.side().note_entry_id(id);
        } else if charge.holds_places() && has_room_for_places(shard, key, &charge) {
            edit_key(shard, key, logging, |shard, key| {
                move_places(shard, key, &charge, None, Some(lapses_at));
            });
        } else if charge.holds_places() {
            charge.taken.receipt = None;
        }
        loaded.push(&charge);
    }
    edit_key(shard, key, logging, |shard, key| {
        record(shard, key, &loaded)
    });
}

/// A hit is checked against these bounds when it is decided. A loaded one has not been.
fn has_room_for_places(shard: &Shard, key: Key, charge: &Charge) -> bool {
    let Some(record) = shard.record_of(key) else {
        return true;
    };
    match record.find_cell(&charge.cell) {
        Some((_, cell)) if cell.is_live(shard.now()) => {
            cell.state.tree(shard.side()).units() < MAX_USAGE
        }
        Some(_) | None => record.live_counter_count(shard.now()) < MAX_COUNTERS,
    }
}

/// Frees the charge's places that lapse at `from`, and holds as many until `to`.
fn move_places<'a>(
    shard: &mut Shard,
    key: &mut OpenKey<'a>,
    charge: &Charge<'a>,
    from: Option<Time>,
    to: Option<Time>,
) {
    let now = shard.now();
    key.edit(shard, charge.cell, |side, cell| {
        let mut places = cell.state.tree(side);
        places.drop_expired(now);
        if let Some(from) = from {
            places.subtract(from.0, charge.taken.units);
        }
        if let Some(to) = to {
            places.add_at(to, charge.taken.units);
        }
        cell.state = PackedState::of_tree(places);
    });
}

#[inline]
fn edit_ledger(shard: &mut Shard, key: &mut OpenKey, edit: impl FnOnce(&mut Ledger)) {
    let now = shard.now();
    key.edit(shard, Cell::unused(CellId::LEDGER, &[]), |side, cell| {
        let mut ledger = Ledger::open(side, cell.state, now);
        edit(&mut ledger);
        cell.state = ledger.into_state();
    });
}
