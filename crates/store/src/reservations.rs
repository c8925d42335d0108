//! Keeps a key's ledger and the places of its `concurrent` counters in step.

use tollgate_core::{MAX_COUNTERS, MAX_RESERVATIONS, MAX_USAGE, Time};

use crate::cell::{Cell, CellId};
use crate::edit_cell::edit_cell;
use crate::key::Key;
use crate::ledger::Ledger;
use crate::packed_state::PackedState;
use crate::record::Record;
use crate::reservation::{Charge, Head, Reservation, ReservationBytes};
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
pub(crate) fn record(shard: &mut Shard, key: Key, reservation: &Reservation, logging: Logging) {
    let bytes = reservation.to_bytes();
    edit_ledger(shard, key, logging, |ledger| {
        ledger.insert(reservation.head, &bytes)
    });
    shard.expect_expiry(reservation.lapses_at());
    log_id(shard, key, reservation.head.id, logging);
}

/// Ends a reservation and frees its places. Returns it, if it was live.
pub(crate) fn end(
    shard: &mut Shard,
    key: Key,
    id: &[u8],
    logging: Logging,
) -> Option<ReservationBytes> {
    let bytes = edit_ledger(shard, key, logging, |ledger| ledger.remove(id))?;
    log_id(shard, key, id, logging);
    let reservation = Reservation::of(&bytes);
    let lapses_at = Some(reservation.lapses_at());
    for charge in reservation.place_charges() {
        move_places(shard, key, charge, lapses_at, None, logging);
    }
    drop(reservation);
    Some(bytes)
}

/// Makes a reservation lapse at another time. Returns whether it was live.
pub(crate) fn renew(shard: &mut Shard, key: Key, id: &[u8], lapses_at: Time) -> bool {
    let Some(bytes) = ledger_of(shard, shard.record_of(key)).get(id) else {
        return false;
    };
    let mut reservation = Reservation::of(&bytes);
    let from = Some(reservation.lapses_at());
    reservation.head.lapses_at = lapses_at.0;
    for charge in reservation.place_charges() {
        move_places(shard, key, charge, from, Some(lapses_at), Logging::Logged);
    }
    record(shard, key, &reservation, Logging::Logged);
    true
}

/// Makes every reservation give nothing back to the counters that `is_removed` picks.
pub(crate) fn void_charges(shard: &mut Shard, key: Key, is_removed: impl Fn(&Cell) -> bool) {
    let ledger = ledger_of(shard, shard.record_of(key));
    let mut changed = Vec::new();
    for bytes in ledger.all() {
        let mut reservation = Reservation::of(&bytes);
        let mut has_changed = false;
        for charge in &mut reservation.charges {
            has_changed |= is_removed(&charge.cell()) && charge.void();
        }
        if has_changed {
            changed.push(reservation.to_bytes().to_vec());
        }
    }
    if changed.is_empty() {
        return;
    }
    edit_ledger(shard, key, Logging::Logged, |ledger| {
        for bytes in &changed {
            ledger.insert(Head::of(bytes), bytes);
        }
    });
    // With no list, the replicas are sent the whole key, and so drop the places that it has lost.
    shard.take_changed_parts(key.bytes);
}

/// Loads an owner's reservation, in place of any with its id.
pub(crate) fn replace(shard: &mut Shard, key: Key, reservation: Reservation) {
    end(shard, key, reservation.head.id, Logging::Unlogged);
    load(
        shard,
        key,
        reservation,
        MAX_LOADED_RESERVATIONS,
        Logging::Unlogged,
    );
}

/// Loads a reservation, unless the key has one with its id that lasts as long.
pub(crate) fn merge(shard: &mut Shard, key: Key, reservation: Reservation) {
    let id = reservation.head.id;
    match ledger_of(shard, shard.record_of(key)).get(id) {
        None => load(shard, key, reservation, MAX_RESERVATIONS, Logging::Logged),
        Some(own) if Head::of(&own).lapses_at < reservation.head.lapses_at => {
            renew(shard, key, id, reservation.lapses_at());
        }
        Some(_) => {}
    }
}

fn load(
    shard: &mut Shard,
    key: Key,
    mut reservation: Reservation,
    max_count: u64,
    logging: Logging,
) {
    let count = ledger_of(shard, shard.record_of(key)).count();
    if count >= max_count || !reservation.head.is_live(shard.now()) {
        return;
    }
    let lapses_at = reservation.lapses_at();
    for charge in &mut reservation.charges {
        if let Some(id) = charge.entry_id() {
            shard.side().note_entry_id(id);
        } else if charge.holds_places() && has_room_for_places(shard, key, charge) {
            move_places(shard, key, charge, None, Some(lapses_at), logging);
        } else if charge.holds_places() {
            charge.void();
        }
    }
    record(shard, key, &reservation, logging);
}

/// A hit is checked against these bounds when it is decided. A loaded one has not been.
fn has_room_for_places(shard: &Shard, key: Key, charge: &Charge) -> bool {
    let Some(record) = shard.record_of(key) else {
        return true;
    };
    match record.find_cell(&charge.cell()) {
        Some((_, cell)) if cell.is_live(shard.now()) => {
            cell.state.tree(shard.side()).units() < MAX_USAGE
        }
        Some(_) | None => record.live_counter_count(shard.now()) < MAX_COUNTERS,
    }
}

/// Frees the charge's places that lapse at `from`, and holds as many until `to`.
fn move_places(
    shard: &mut Shard,
    key: Key,
    charge: &Charge,
    from: Option<Time>,
    to: Option<Time>,
    logging: Logging,
) {
    let now = shard.now();
    edit_cell(shard, key, charge.cell(), logging, |side, cell| {
        let mut places = cell.state.tree(side);
        places.drop_expired(now);
        if let Some(from) = from {
            places.subtract(from.0, charge.units);
        }
        if let Some(to) = to {
            places.add_at(to, charge.units);
        }
        cell.state = PackedState::of_tree(places);
    });
}

fn edit_ledger<T>(
    shard: &mut Shard,
    key: Key,
    logging: Logging,
    edit: impl FnOnce(&mut Ledger) -> T,
) -> T {
    let now = shard.now();
    edit_cell(
        shard,
        key,
        Cell::unused(CellId::LEDGER, &[]),
        logging,
        |side, cell| {
            let mut ledger = Ledger::open(side, cell.state, now);
            let result = edit(&mut ledger);
            cell.state = ledger.into_state();
            result
        },
    )
}

fn log_id(shard: &mut Shard, key: Key, id: &[u8], logging: Logging) {
    if logging == Logging::Logged
        && let Some(list) = shard.changed_parts_of(key)
    {
        list.reservations.insert(id.into());
    }
}
