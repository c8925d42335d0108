//! The `CLUSTER` commands, by which Redis Cluster's clients find each key's node.

use std::borrow::Cow;
use std::fmt::Write;

use tollgate_cluster::wire::VERSIONS;
use tollgate_protocol::{Args, Replies, RespVersion, SLOTS, parse_whole, slot_of};

use super::{Call, Outcome};
use crate::cluster::NodeInfo;
use crate::session::Next;

/// A lone node owns every slot, at the address by which this client reached it.
fn nodes<'a>(call: &Call<'a>) -> Cow<'a, [NodeInfo]> {
    if let Some(view) = call.view {
        return view.nodes.as_slice().into();
    }
    let local = call.seat.client.local;
    let (id, host, ranges) = (
        call.node.id(),
        local.ip().to_canonical().to_string(),
        vec![0..=SLOTS - 1],
    );
    vec![NodeInfo {
        id,
        host,
        port: local.port(),
        myself: true,
        ranges,
    }]
    .into()
}

pub(super) fn slots(call: &mut Call, _: Args) -> Outcome {
    let (nodes, version) = (nodes(call), call.out.version);
    let encode = || encode_slots(&nodes, version);
    match call
        .view
        .map(|view| &view.slots_replies[usize::from(version == RespVersion::Resp3)])
    {
        Some(cached) => call.out.bytes.extend_from_slice(cached.get_or_init(encode)),
        None => call.out.bytes.extend(encode()),
    }
    Ok(())
}

fn encode_slots(nodes: &[NodeInfo], version: RespVersion) -> Vec<u8> {
    let mut ranges: Vec<_> = nodes
        .iter()
        .flat_map(|node| node.ranges.iter().map(move |range| (range, node)))
        .collect();
    ranges.sort_unstable_by_key(|(range, _)| range.start());
    let mut out = Replies {
        bytes: Vec::new(),
        version,
    };
    out.array(ranges.len());
    for (range, node) in ranges {
        out.array(3);
        out.integer(*range.start());
        out.integer(*range.end());
        out.array(4);
        out.bulk(&node.host);
        out.integer(node.port);
        out.bulk(&node.id);
        out.map(0);
    }
    out.bytes
}

pub(super) fn shards(call: &mut Call, _: Args) -> Outcome {
    let nodes = nodes(call);
    let out = &mut *call.out;
    out.array(nodes.len());
    for node in nodes.iter() {
        out.map(2);
        out.field("slots").array(node.ranges.len() * 2);
        node.ranges
            .iter()
            .flat_map(|range| [range.start(), range.end()])
            .for_each(|slot| out.integer(*slot));
        out.field("nodes").array(1);
        out.map(7);
        out.field("id").bulk(&node.id);
        out.field(if call.node.config.tls.is_some() {
            "tls-port"
        } else {
            "port"
        })
        .integer(node.port);
        out.field("ip").bulk(&node.host);
        out.field("endpoint").bulk(&node.host);
        out.field("role").bulk("master");
        out.field("replication-offset").integer(0);
        out.field("health").bulk("online");
    }
    Ok(())
}

pub(super) fn nodes_text(call: &mut Call, _: Args) -> Outcome {
    let mut text = String::new();
    for NodeInfo {
        id,
        host,
        port,
        myself,
        ranges,
    } in nodes(call).iter()
    {
        let flags = if *myself { "myself,master" } else { "master" };
        let _ = write!(text, "{id} {host}:{port}@{port} {flags} - 0 0 0 connected");
        for (start, end) in ranges.iter().map(|range| (range.start(), range.end())) {
            let _ = if start == end {
                write!(text, " {start}")
            } else {
                write!(text, " {start}-{end}")
            };
        }
        text.push('\n');
    }
    call.out.text(&text);
    Ok(())
}

pub(super) fn info(call: &mut Call, _: Args) -> Outcome {
    let nodes = nodes(call);
    let epoch = call.view.map_or(0, |view| view.epoch);
    let (known, size) = (
        nodes.len(),
        nodes.iter().filter(|node| !node.ranges.is_empty()).count(),
    );
    call.out.text(&format!(
        "cluster_state:ok\r\ncluster_slots_assigned:{SLOTS}\r\ncluster_slots_ok:{SLOTS}\r\ncluster_slots_pfail:0\r\n\
         cluster_slots_fail:0\r\ncluster_known_nodes:{known}\r\ncluster_size:{size}\r\ncluster_current_epoch:{epoch}\r\n\
         cluster_my_epoch:{epoch}\r\n"
    ));
    Ok(())
}

pub(super) fn my_id(call: &mut Call, _: Args) -> Outcome {
    call.out.bulk(call.node.id());
    Ok(())
}

pub(super) fn key_slot(call: &mut Call, args: Args) -> Outcome {
    call.out.integer(slot_of(&args[0]));
    Ok(())
}

/// Greets a peer with the version to speak and this node's boot. If that is the boot that the peer
/// asked for, the connection becomes a link.
pub(super) fn peer(call: &mut Call, args: Args) -> Outcome {
    let cluster = call
        .node
        .cluster
        .as_ref()
        .filter(|cluster| cluster.name.as_bytes() == &args[1]);
    let boot = cluster
        .ok_or("this node is not in that cluster")?
        .status
        .lock()
        .incarnation;
    let [Some(newest), Some(from), Some(to)] = [0, 2, 3].map(|index| parse_whole(&args[index]))
    else {
        return Err("version, from and to must be whole numbers".into());
    };
    if newest < *VERSIONS.start() {
        return Err(format!("this node speaks versions {VERSIONS:?} of the peer protocol").into());
    }
    call.out
        .bytes
        .extend_from_slice(format!("+{} {boot}\r\n", newest.min(*VERSIONS.end())).as_bytes());
    if to == boot && to != 0 {
        call.next = Next::Link(from);
    }
    Ok(())
}
