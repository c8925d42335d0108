//! `DBSIZE` for a user who has only some keys. It must read every key.

use tollgate_protocol::{Replies, slot_of};

use super::call::{Call, CommandResult, NextStep};
use super::work::{BYTES_PER_UNIT, TRANSACTION_READ_UNITS, over_budget};
use crate::cluster::SlotRoute;

pub(super) fn count_own_keys(call: &mut Call) -> CommandResult {
    if call.is_in_exec {
        return count_at_once(call);
    }
    call.next = NextStep::AwaitReply(Box::pin(count_in_steps(call)));
    Ok(())
}

/// A transaction cannot wait, since it has the shards locked.
fn count_at_once(call: &mut Call) -> CommandResult {
    let store = &call.node.store;
    let mut count = 0_u64;
    for keys in store.scan_all(call.now) {
        if call.work > TRANSACTION_READ_UNITS {
            return Err(over_budget());
        }
        for key in keys {
            call.add_work(1 + key.len() / BYTES_PER_UNIT);
            count += u64::from(call.user().has_key(&key) && call.serves_key(&key));
        }
    }
    call.out.integer(count);
    Ok(())
}

/// Gives the reply. Other connections get a turn after each shard.
fn count_in_steps(call: &Call) -> impl Future<Output = Vec<u8>> + use<> {
    let store = call.node.store.clone();
    let view = call.node.cluster_status().map(|status| status.view);
    let user = call.user().clone();
    let now = call.now;
    let is_served = move |key: &[u8]| match &view {
        Some(view) => view.route(slot_of(key)) == SlotRoute::Here,
        None => true,
    };
    async move {
        let mut count = 0_u64;
        for keys in store.scan_all(now) {
            for key in keys {
                count += u64::from(user.has_key(&key) && is_served(&key));
            }
            tokio::task::yield_now().await;
        }
        let mut out = Replies::default();
        out.integer(count);
        out.bytes
    }
}
