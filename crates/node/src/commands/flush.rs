//! `FLUSHALL` and `FLUSHDB`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tollgate_protocol::{Args, ErrorReply, Replies};
use tollgate_store::{Review, Store};

use super::call::{Call, CommandResult, NextStep};
use super::keyword::{is_keyword, syntax_error};
use super::work::BYTES_PER_UNIT;
use crate::cluster::{SlotRoute, View};
use crate::shared::Shared;

/// A node of a cluster that holds more than this deletes its keys in steps.
const MAX_ATOMIC_MIB: usize = 32;
/// A step ends with the shard that takes it past this.
const STEP_TIME: Duration = Duration::from_millis(2);

pub(super) fn flush(call: &mut Call, args: Args) -> CommandResult {
    if let Some(mode) = args.get(0)
        && !is_keyword(mode, "ASYNC")
        && !is_keyword(mode, "SYNC")
    {
        return Err(syntax_error(mode, "ASYNC or SYNC"));
    }
    let store = &call.node.store;
    let Some(view) = call.view else {
        store.clear();
        call.out.ok();
        return Ok(());
    };

    if store.bytes() <= MAX_ATOMIC_MIB << 20 {
        call.add_work(store.bytes() / BYTES_PER_UNIT);
        store.atomically(None, || {
            for shard in store.shard_indexes() {
                delete_served_keys(store, shard, view);
            }
        });
        call.out.ok();
    } else if call.is_in_exec {
        return Err(ErrorReply::generic(format_args!(
            "this node holds over {MAX_ATOMIC_MIB} MiB of keys: flush it outside a transaction"
        )));
    } else {
        call.next = NextStep::AwaitReply(Box::pin(flush_in_steps(Arc::clone(call.node))));
    }
    Ok(())
}

/// Each step is followed by a pause as long, in which the deletions are sent to the replicas.
async fn flush_in_steps(node: Arc<Shared>) -> Vec<u8> {
    let mut step_started = Instant::now();
    for shard in node.store.shard_indexes() {
        // Routes cannot change while a worker's buffers are locked, just as in a turn.
        if let Some(view) = &node.workers[0].buffers.lock().view {
            delete_served_keys(&node.store, shard, view);
        }
        let worked = step_started.elapsed();
        if worked >= STEP_TIME {
            tokio::time::sleep(worked).await;
            step_started = Instant::now();
        }
    }
    let mut out = Replies::default();
    out.ok();
    out.bytes
}

/// Keeps the keys that this node holds as a follower. Unlike clearing, deleting is replicated.
fn delete_served_keys(store: &Store, shard: usize, view: &View) {
    store.review(shard, |slot, _is_stale| match view.route(slot) {
        SlotRoute::Here => Review::Delete,
        SlotRoute::AwaitRoute | SlotRoute::Moved(_) => Review::Keep,
    });
}
