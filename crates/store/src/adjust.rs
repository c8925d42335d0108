//! A charge or a refund, which is recorded whether or not there is room.

use arrayvec::ArrayVec;
use tollgate_core::{
    Decision, InvalidLimit, MAX_LIMITS, Operation, Request, adjust, status_of, sum_up,
};

use crate::cell::Cell;
use crate::inspect;
use crate::key::Key;
use crate::open_key::OpenKey;
use crate::packed_state::PackedState;
use crate::shard::{Logging, Shard};

pub(crate) fn charge_or_refund(
    shard: &mut Shard,
    key: Key,
    operation: Operation,
    request: &Request,
) -> Result<Decision, InvalidLimit> {
    let now = shard.now();
    let mut key = OpenKey::open(shard, key, Logging::Logged);
    let record = key.record_with_limits(shard)?;
    if operation == Operation::Charge {
        inspect::check_room_for_counters(record, request, request.limits().iter(), now)?;
    }
    let ban_ms = inspect::ban_ms(record, now);

    let mut statuses = ArrayVec::<_, MAX_LIMITS>::new();
    let mut hold_ms = 0;
    for limit in request.limits() {
        let unused = Cell::counter(limit, PackedState::default());
        key.edit(shard, unused, |side, cell| {
            let mut counter = cell.to_counter(limit.algorithm(), side, now);
            let judgement = adjust(operation, request, limit, &mut counter);
            statuses.push(status_of(limit, &counter, judgement.wait));
            hold_ms = hold_ms.max(judgement.hold_ms);
            // A limit of 0 leaves its counter as it was.
            if limit.count() > 0 {
                *cell = Cell::counter(limit, PackedState::pack(&counter));
            }
        });
    }
    key.close(shard);
    Ok(sum_up(&statuses, hold_ms, ban_ms))
}
