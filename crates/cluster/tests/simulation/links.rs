//! Does for each node what the server's I/O does: dials its peers, and moves frames.

use tollgate_cluster::{IncarnationId, Receipt};

use crate::network::{Path, Socket};
use crate::node::{Name, Node};
use crate::world::World;

// The odds of each event, in each tick.
const DIALS_ONE_IN: u8 = 3;
const LINK_BREAKS_ONE_IN: u16 = 3000;

impl World {
    pub(crate) fn talk_to_peers(&mut self, node: &mut Node) {
        let senders: Vec<IncarnationId> = node.inbound.keys().copied().collect();
        for peer in senders {
            if !self.receive(node, peer) {
                node.inbound.remove(&peer);
                node.driver.inbound_closed(peer);
            }
        }

        let peers: Vec<IncarnationId> = node.machine().peer_ids().collect();
        node.outbound.retain(|peer, _| peers.contains(peer));
        for peer in peers {
            if !node.outbound.contains_key(&peer) {
                self.dial(node, peer);
            } else if !self.send(node, peer) {
                node.outbound.remove(&peer);
                node.driver.link_down(peer);
            }
        }
    }

    fn dial(&mut self, node: &mut Node, peer: IncarnationId) {
        let Some(member) = node.machine().topology().member(peer) else {
            return;
        };
        let address = Name::from(member.address.as_str());
        let path = self.network.path(&node.name, &address);
        if path == Path::Silent || self.random.u8(..DIALS_ONE_IN) > 0 {
            return;
        }
        let now = self.now();
        match self.nodes.get_mut(&address) {
            Some(target) if path == Path::Open && now < target.frozen_until => {}
            Some(target) if path == Path::Open && target.id() == peer => {
                let version = node.version.min(target.version);
                let (near, far) = Socket::pair(&node.name, &address);
                target.inbound.insert(node.id(), far);
                target.driver.accept_link(node.id(), version);
                node.outbound.insert(peer, near);
                node.driver.link_up(peer, version);
            }
            Some(_) | None => node.driver.dial_refused(peer),
        }
    }

    /// Reads a link's replies, and writes its frames. Returns whether the link is still up.
    fn send(&mut self, node: &mut Node, peer: IncarnationId) -> bool {
        let socket = &node.outbound[&peer];
        let path = self.network.path(&node.name, &socket.remote);
        let breaks = self.setup.links_break && self.random.u16(..LINK_BREAKS_ONE_IN) == 0;
        if breaks || path == Path::Refusing || (path == Path::Open && socket.is_closed()) {
            return false;
        }
        while path == Path::Open
            && let Some(frame) = socket.read(self.now())
        {
            if node.driver.receive_reply(peer, &frame).is_err() {
                return false;
            }
        }
        if self.now().is_multiple_of(self.setup.shard_ms) {
            node.driver.continue_transfer(peer);
        }
        let arrives_at = self.arrival_time();
        while let Some(frames) = node.driver.next_frames(peer) {
            socket.write(&frames, arrives_at);
        }
        node.driver.check_link(peer).is_ok()
    }

    /// Applies the frames that have arrived on a link. Returns whether the link is still up.
    fn receive(&mut self, node: &mut Node, peer: IncarnationId) -> bool {
        let socket = &node.inbound[&peer];
        match self.network.path(&node.name, &socket.remote) {
            Path::Open => {}
            Path::Silent => return true,
            Path::Refusing => return false,
        }
        while let Some(frame) = socket.read(self.now()) {
            match node.driver.receive(peer, &frame) {
                Ok(Receipt::Applied(answer)) => socket.write(&answer, self.arrival_time()),
                Ok(Receipt::Busy) => socket.unread(frame),
                Ok(Receipt::Blocked) => {
                    socket.unread(frame);
                    break;
                }
                Err(_) => return false,
            }
        }
        !socket.is_closed()
    }
}
