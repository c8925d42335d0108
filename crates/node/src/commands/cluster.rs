//! The `CLUSTER` commands, by which Redis Cluster's clients find each key's node, and `RL.PEER`.

use std::borrow::Cow;
use std::fmt::Write;

use tollgate_cluster::wire::{VERSIONS, Version};
use tollgate_protocol::{Args, ErrorReply, Replies, RespVersion, SLOTS, parse_whole, slot_of};

use super::call::{Call, CommandResult, NextStep};
use super::permission::refuse_command;
use crate::cluster::{LinkRequest, NodeInfo, PROBE};

pub(super) fn slots(call: &mut Call, _: Args) -> CommandResult {
    let version = call.out.version;
    let Some(view) = call.view else {
        let reply = encode_slots(&known_nodes(call), version);
        call.out.bytes.extend_from_slice(&reply);
        return Ok(());
    };
    let [resp2_reply, resp3_reply] = &view.slots_replies;
    let cached = match version {
        RespVersion::Resp2 => resp2_reply,
        RespVersion::Resp3 => resp3_reply,
    };
    let reply = cached.get_or_init(|| encode_slots(&view.nodes, version));
    call.out.bytes.extend_from_slice(reply);
    Ok(())
}

pub(super) fn shards(call: &mut Call, _: Args) -> CommandResult {
    let nodes = known_nodes(call);
    let port_field = match call.node.config.tls {
        Some(_) => "tls-port",
        None => "port",
    };
    let out = &mut *call.out;
    out.array(nodes.len());
    for node in nodes.iter() {
        out.map(2);
        out.field("slots").array(node.ranges.len() * 2);
        for range in &node.ranges {
            out.integer(*range.start());
            out.integer(*range.end());
        }
        out.field("nodes").array(1);
        out.map(7);
        out.field("id").bulk(&node.id);
        out.field(port_field).integer(node.port);
        out.field("ip").bulk(&node.host);
        out.field("endpoint").bulk(&node.host);
        out.field("role").bulk("master");
        out.field("replication-offset").integer(0);
        out.field("health").bulk("online");
    }
    Ok(())
}

pub(super) fn nodes(call: &mut Call, _: Args) -> CommandResult {
    let text: String = known_nodes(call).iter().map(describe_node).collect();
    call.out.text(&text);
    Ok(())
}

pub(super) fn info(call: &mut Call, _: Args) -> CommandResult {
    let nodes = known_nodes(call);
    let node_count = nodes.len();
    let owner_count = nodes.iter().filter(|node| !node.ranges.is_empty()).count();
    let epoch = call.view.map_or(0, |view| view.epoch);
    call.out.text(&format!(
        "cluster_state:ok\r\n\
         cluster_slots_assigned:{SLOTS}\r\n\
         cluster_slots_ok:{SLOTS}\r\n\
         cluster_slots_pfail:0\r\n\
         cluster_slots_fail:0\r\n\
         cluster_known_nodes:{node_count}\r\n\
         cluster_size:{owner_count}\r\n\
         cluster_current_epoch:{epoch}\r\n\
         cluster_my_epoch:{epoch}\r\n"
    ));
    Ok(())
}

pub(super) fn my_id(call: &mut Call, _: Args) -> CommandResult {
    call.out.bulk(call.node.id());
    Ok(())
}

pub(super) fn key_slot(call: &mut Call, args: Args) -> CommandResult {
    call.out.integer(slot_of(&args[0]));
    Ok(())
}

/// `RL.PEER version cluster from to`.
///
/// It greets a peer with the version to speak and this node's incarnation. If `to` is that
/// incarnation, the connection becomes a link.
pub(super) fn peer(call: &mut Call, args: Args) -> CommandResult {
    if !call.node.access.accounts().may_open_link(call.user()) {
        let need = "the cluster's secret, or the user default if there is no secret";
        return Err(refuse_command(call.user(), "rl.peer", need));
    }
    let cluster = match &call.node.cluster {
        Some(cluster) if cluster.name.as_bytes() == &args[1] => cluster,
        Some(_) | None => return Err(ErrorReply::generic("this node is not in that cluster")),
    };
    let number = |arg| {
        parse_whole(arg)
            .ok_or_else(|| ErrorReply::generic("version, from and to must be whole numbers"))
    };
    let peer_version = number(&args[0])?;
    let from = number(&args[2])?;
    let to = number(&args[3])?;
    if peer_version < *VERSIONS.start() {
        return Err(ErrorReply::generic(format_args!(
            "this node speaks versions {VERSIONS:?} of the peer protocol"
        )));
    }
    let version = peer_version.min(*VERSIONS.end());
    let incarnation = cluster.status.lock().incarnation;
    call.out.simple(&format!("{version} {incarnation}"));
    if to != PROBE && to == incarnation {
        call.next = NextStep::BecomePeerLink(LinkRequest {
            peer: from,
            version: Version::at_most(version),
        });
    }
    Ok(())
}

/// The cluster's nodes. A standalone node owns every slot, at the address that this client dialled.
fn known_nodes<'a>(call: &Call<'a>) -> Cow<'a, [NodeInfo]> {
    if let Some(view) = call.view {
        return Cow::Borrowed(&view.nodes);
    }
    let address = call.client.local_address;
    Cow::Owned(vec![NodeInfo {
        id: call.node.id(),
        host: address.ip().to_canonical().to_string(),
        port: address.port(),
        myself: true,
        ranges: vec![0..=SLOTS - 1],
    }])
}

/// The reply to `CLUSTER SLOTS`.
fn encode_slots(nodes: &[NodeInfo], version: RespVersion) -> Vec<u8> {
    let mut ranges = Vec::new();
    for node in nodes {
        ranges.extend(node.ranges.iter().map(|range| (range, node)));
    }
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

/// A node's line in `CLUSTER NODES`.
fn describe_node(node: &NodeInfo) -> String {
    let NodeInfo { id, host, port, .. } = node;
    let flags = if node.myself {
        "myself,master"
    } else {
        "master"
    };
    let mut line = format!("{id} {host}:{port}@{port} {flags} - 0 0 0 connected");
    for range in &node.ranges {
        let _ = write!(line, " {}", range.start());
        if range.end() != range.start() {
            let _ = write!(line, "-{}", range.end());
        }
    }
    line.push('\n');
    line
}
