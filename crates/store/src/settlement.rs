//! Ends a reservation: with the true costs, or by giving everything back.

use tollgate_core::{Algorithm, InvalidLimit, Limit, Request, Taken};

use crate::cell::{Cell, CellKind};
use crate::edit_cell::edit_cell;
use crate::key::Key;
use crate::packed_state::PackedState;
use crate::reservation::{Charge, Reservation};
use crate::shard::{Logging, Shard};
use crate::{inspect, reservations};

/// Returns whether the reservation was live.
pub(crate) fn settle(
    shard: &mut Shard,
    key: Key,
    id: &[u8],
    true_costs: Option<&Request>,
) -> Result<bool, InvalidLimit> {
    let record = inspect::record_with_limits(shard, key)?;
    if let Some(request) = true_costs
        && let Err(error) =
            inspect::check_room_for_counters(record, request, rated(request), shard.now())
    {
        let is_live = reservations::ledger_of(shard, record).get(id).is_some();
        return if is_live { Err(error) } else { Ok(false) };
    }
    let Some(bytes) = reservations::end(shard, key, id, Logging::Logged) else {
        return Ok(false);
    };
    if let Some(request) = true_costs {
        let reservation = Reservation::of(&bytes);
        for limit in rated(request) {
            settle_limit(shard, key, &reservation, request, limit);
        }
    }
    Ok(true)
}

/// Returns whether the reservation was live.
pub(crate) fn cancel(shard: &mut Shard, key: Key, id: &[u8]) -> Result<bool, InvalidLimit> {
    inspect::record_with_limits(shard, key)?;
    let Some(bytes) = reservations::end(shard, key, id, Logging::Logged) else {
        return Ok(false);
    };
    let now = shard.now();
    let reservation = Reservation::of(&bytes);
    for charge in reservation
        .charges
        .iter()
        .filter(|charge| !charge.holds_places())
    {
        let cell = charge.cell();
        let (CellKind::Counter(algorithm), Some(receipt)) =
            (cell.kind(), reservation.taken(charge).receipt)
        else {
            continue;
        };
        edit_cell(shard, key, cell, Logging::Logged, |side, cell| {
            let mut counter = cell.to_counter(algorithm, side, now);
            counter.give_back(receipt, charge.units);
            cell.state = PackedState::pack(&counter);
        });
        log_entry(shard, key, charge);
    }
    Ok(true)
}

/// The limits that have a true cost.
fn rated(request: &Request) -> impl Iterator<Item = &Limit> + Clone {
    let limits = request.limits().iter();
    limits.filter(|limit| limit.algorithm() != Algorithm::Concurrent && limit.count() > 0)
}

fn settle_limit(
    shard: &mut Shard,
    key: Key,
    reservation: &Reservation,
    request: &Request,
    limit: &Limit,
) {
    let now = shard.now();
    let mut charges = reservation.charges.iter();
    let charge = charges.find(|charge| charge.cell().is_counter_of(limit));
    let taken = charge.map_or(Taken::default(), |charge| reservation.taken(charge));
    let unused = Cell::counter(limit, PackedState::default());
    edit_cell(shard, key, unused, Logging::Logged, |side, cell| {
        let mut counter = cell.to_counter(limit.algorithm(), side, now);
        tollgate_core::settle(request, limit, &mut counter, taken);
        *cell = Cell::counter(limit, PackedState::pack(&counter));
    });
    if let Some(charge) = charge {
        log_entry(shard, key, charge);
    }
}

/// A log tracks the changes at its end by itself, but not those to an entry before that.
fn log_entry(shard: &mut Shard, key: Key, charge: &Charge) {
    if let Some(id) = charge.entry_id()
        && let Some(list) = shard.changed_parts_of(key)
    {
        list.log_entries.push(id);
    }
}
