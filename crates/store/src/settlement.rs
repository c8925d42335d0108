//! Ends a reservation: with the true costs, or by giving everything back.

use tollgate_core::{Algorithm, InvalidLimit, Limit, Request, Taken};

use crate::cell::Cell;
use crate::key::Key;
use crate::open_key::OpenKey;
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
    let taken;
    let mut key = OpenKey::open(shard, key, Logging::Logged);
    let record = key.record_with_limits(shard)?;
    if let Some(request) = true_costs
        && let Err(error) =
            inspect::check_room_for_counters(record, request, rated(request), shard.now())
    {
        let is_live = reservations::ledger_of(shard, record).get(id).is_some();
        return if is_live { Err(error) } else { Ok(false) };
    }
    taken = reservations::take(shard, &mut key, id);
    if let Some(reservation) = &taken {
        reservations::free_places(shard, &mut key, reservation);
        if let Some(request) = true_costs {
            for limit in rated(request) {
                settle_limit(shard, &mut key, reservation, request, limit);
            }
        }
    }
    key.close(shard);
    Ok(taken.is_some())
}

/// Returns whether the reservation was live.
pub(crate) fn cancel(shard: &mut Shard, key: Key, id: &[u8]) -> Result<bool, InvalidLimit> {
    let taken;
    let mut key = OpenKey::open(shard, key, Logging::Logged);
    key.record_with_limits(shard)?;
    taken = reservations::take(shard, &mut key, id);
    if let Some(reservation) = &taken {
        reservations::free_places(shard, &mut key, reservation);
        for charge in reservation.charges() {
            if !charge.holds_places() {
                give_back(shard, &mut key, &charge);
            }
        }
    }
    key.close(shard);
    Ok(taken.is_some())
}

fn give_back<'a>(shard: &mut Shard, key: &mut OpenKey<'a>, charge: &Charge<'a>) {
    let Some(receipt) = charge.taken.receipt else {
        return;
    };
    let now = shard.now();
    key.edit(shard, charge.cell, |side, cell| {
        let mut counter = cell.to_counter(charge.algorithm(), side, now);
        counter.give_back(receipt, charge.taken.units);
        cell.state = PackedState::pack(&counter);
    });
    if let Some(id) = charge.entry_id() {
        key.log_entry(shard, id);
    }
}

/// The limits that have a true cost.
fn rated(request: &Request) -> impl Iterator<Item = &Limit> + Clone {
    let limits = request.limits().iter();
    limits.filter(|limit| limit.algorithm() != Algorithm::Concurrent && limit.count() > 0)
}

fn settle_limit<'a>(
    shard: &mut Shard,
    key: &mut OpenKey<'a>,
    reservation: &Reservation,
    request: &Request,
    limit: &'a Limit,
) {
    let now = shard.now();
    let unused = Cell::counter(limit, PackedState::default());
    let mut charges = reservation.charges();
    let charge = charges.find(|charge| charge.cell.has_same_identity(&unused));
    let taken = charge.map_or(Taken::default(), |charge| charge.taken);
    key.edit(shard, unused, |side, cell| {
        let mut counter = cell.to_counter(limit.algorithm(), side, now);
        tollgate_core::settle(request, limit, &mut counter, taken);
        *cell = Cell::counter(limit, PackedState::pack(&counter));
    });
    if let Some(id) = charge.and_then(|charge| charge.entry_id()) {
        key.log_entry(shard, id);
    }
}
