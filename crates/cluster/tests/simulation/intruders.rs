//! A client that has the password, and opens a peer link.

use tollgate_cluster::wire::{Control, MAX_CONTROL_BYTES, Version};
use tollgate_cluster::{LinkFault, Message, Receipt};

use crate::world::{Setup, World};

const LENGTH_BYTES: usize = 4;

#[test]
fn a_forged_topology_is_refused_even_from_a_members_id() {
    for poses_as_member in [false, true] {
        let mut world = World::new(Setup::usual(0));
        let epoch = world.epoch();
        let names = world.staying_nodes();
        let mut forged = world.etcd.contents().topology.clone();
        forged.epoch = u64::MAX - 1;
        let frame = Control::Message(Message::Topology(forged)).encode();
        let frame = &frame[LENGTH_BYTES..];
        let id = if poses_as_member {
            world.nodes[&names[1]].id()
        } else {
            1 << 40
        };

        // The server closes the member's own link, which the forged one replaces.
        let target = world.node_mut(&names[0]);
        target.inbound.remove(&id);
        target.driver.accept_link(id, Version::V2);
        assert_eq!(target.driver.max_frame_bytes(id), MAX_CONTROL_BYTES);
        assert_eq!(target.driver.receive(id, frame), Ok(Receipt::Blocked));
        world.run_for(2100);

        let target = world.node_mut(&names[0]);
        if !poses_as_member {
            assert_eq!(
                target.driver.receive(id, frame),
                Err(LinkFault::UnknownTopology)
            );
        }
        assert_eq!(target.machine().topology().epoch, epoch);
        world.run_until_stable();
        world.assert_nothing_lost();
        assert_eq!(world.epoch(), epoch);
    }
}
