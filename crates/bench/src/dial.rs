//! Opens one connection to each node that serves slots.

use futures_util::future::join_all;
use tollgate_net::{Dialer, Endpoint, NodeConnection, NodeError, SlotMap, Stream};

use crate::error::Error;

/// A stream to each node, and which of them serves each slot.
pub(crate) struct NodeStreams {
    pub(crate) streams: Vec<Box<dyn Stream>>,
    /// For each slot, the index of its stream.
    pub(crate) slot_owners: Vec<u16>,
}

/// Connects to each of the seeds, or to each node of the cluster that one of them is in.
pub(crate) async fn dial_nodes(dialer: &Dialer, seeds: &[Endpoint]) -> Result<NodeStreams, Error> {
    let mut dialled = dial_all(dialer, seeds).await;
    let map = match fetch_slot_map(seeds, &mut dialled).await? {
        Some(map) => {
            dialled = dial_all(dialer, &map.nodes).await;
            map
        }
        None => SlotMap::independent(seeds.to_vec()),
    };
    let mut streams = Vec::new();
    for connection in dialled {
        streams.push(connection?.stream);
    }
    Ok(NodeStreams {
        streams,
        slot_owners: map.owners,
    })
}

async fn dial_all(dialer: &Dialer, nodes: &[Endpoint]) -> Vec<Result<NodeConnection, NodeError>> {
    join_all(nodes.iter().map(|node| dialer.dial(node))).await
}

/// The slots of the cluster, if a seed is in one.
async fn fetch_slot_map(
    seeds: &[Endpoint],
    dialled: &mut [Result<NodeConnection, NodeError>],
) -> Result<Option<SlotMap>, Error> {
    for (seed, connection) in seeds.iter().zip(dialled) {
        if let Ok(connection) = connection
            && connection.is_clustered
        {
            let reply = connection.ask(&[b"CLUSTER", b"SLOTS"]).await?;
            let map = SlotMap::from_cluster_slots(&reply, seed).ok_or(Error::UnservedSlots)?;
            return Ok(Some(map));
        }
    }
    Ok(None)
}
