//! In a cluster, whether a command runs here, is held, or is redirected.

use tollgate_protocol::{Args, ErrorCode, ErrorReply};

use super::call::{Call, NextStep};
use super::key_slots::KeySlots;
use super::spec::{Command, Flags};
use crate::cluster::{NodeInfo, SlotRoute};

/// What becomes of a command that is not answered with an error such as `MOVED`.
#[derive(PartialEq, Eq)]
pub(super) enum Routing {
    RunHere,
    /// The connection will wait for the routes to change, and then run the request again.
    Held,
    /// On the forwarding port, other nodes will answer it.
    NotHere,
}

#[inline]
pub(super) fn route_command(
    call: &mut Call,
    command: &Command,
    args: Args,
) -> Result<Routing, ErrorReply> {
    let Some(view) = call.view else {
        return Ok(Routing::RunHere);
    };
    if command.flags.has(Flags::NEEDS_TOPOLOGY) && !view.has_owners() {
        return hold(call);
    }
    route_slots(call, KeySlots::of(command.keys_in(args)))
}

/// Routes a command or a transaction whose keys are in `slots`.
#[inline]
pub(super) fn route_slots(call: &mut Call, slots: KeySlots) -> Result<Routing, ErrorReply> {
    let Some(view) = call.view else {
        return Ok(Routing::RunHere);
    };
    let slot = match slots {
        KeySlots::NoKeys => return Ok(Routing::RunHere),
        KeySlots::One(slot) => slot,
        KeySlots::Several => return Err(cross_slot()),
    };
    match view.route(slot) {
        SlotRoute::Here => Ok(Routing::RunHere),
        SlotRoute::AwaitRoute if call.redirects_held => {
            // The owner may be this node. The client then sends the command again, behind the others.
            match view.nodes.iter().find(|node| owns(node, slot)) {
                Some(owner) => Err(moved(slot, owner)),
                None => hold(call),
            }
        }
        SlotRoute::AwaitRoute => hold(call),
        SlotRoute::Moved(index) => Err(moved(slot, &view.nodes[usize::from(index)])),
    }
}

pub(super) fn cross_slot() -> ErrorReply {
    let detail = "Keys in request don't hash to the same slot";
    ErrorReply::new(ErrorCode::CrossSlot, detail)
}

fn owns(node: &NodeInfo, slot: u16) -> bool {
    node.ranges.iter().any(|range| range.contains(&slot))
}

fn moved(slot: u16, owner: &NodeInfo) -> ErrorReply {
    let address = owner.address();
    let detail = format_args!("{slot} {address}");
    ErrorReply::new(ErrorCode::Moved, detail)
}

/// Makes the request wait for new routes. Many clients would pass `TRYAGAIN` to their caller.
fn hold(call: &mut Call) -> Result<Routing, ErrorReply> {
    let cluster = call.node.cluster.as_ref();
    let cluster = cluster.expect("only a node in a cluster has a view");
    // Subscribing first means that a stop just after the check still wakes the connection.
    let mut rerouted = cluster.rerouted.subscribe();
    if call.node.is_stopping() {
        let detail = "The node is stopping";
        return Err(ErrorReply::new(ErrorCode::ClusterDown, detail));
    }
    call.next = NextStep::AwaitRoute(Box::pin(async move {
        let _ = rerouted.changed().await;
    }));
    Ok(Routing::Held)
}
