//! Whether nodes know that a member speaks only the first version of the peer protocol.

use tollgate_cluster::wire::Version;

use crate::network::Path;
use crate::node::Node;
use crate::schedules::for_each_seed;
use crate::world::{Setup, World};

fn upgraded_nodes(world: &World) -> impl Iterator<Item = &Node> {
    let nodes = world.nodes.values();
    nodes.filter(|node| node.version > Version::V1)
}

/// What the node's workers have been told.
fn sees_first_release_member(node: &Node) -> bool {
    node.host.has_first_release_member.get()
}

#[test]
fn a_first_release_member_is_known_until_it_has_gone() {
    for_each_seed(20, |seed| {
        let mut world = World::new(Setup {
            nodes: 1,
            version: Version::V1,
            links_break: true,
            ..Setup::usual(seed)
        });
        let released = world.staying_nodes().remove(0);
        world.setup.version = Version::V2;
        let upgraded = world.start_new_node();
        world.start_new_node();
        world.run_until(|world| {
            for node in upgraded_nodes(world) {
                let is_owner = node.machine().topology().is_on_ring(node.id());
                assert!(!is_owner || sees_first_release_member(node));
            }
            world.is_stable()
        });

        let until = world.now() + 300;
        world
            .network
            .cut(&released, &upgraded, Path::Refusing, until);
        world.run_until(|world| {
            assert!(upgraded_nodes(world).all(sees_first_release_member));
            world.is_stable()
        });

        if seed.is_multiple_of(2) {
            world.node_mut(&released).leave();
        } else {
            world.kill(&released);
        }
        world.run_until_stable();
        assert!(!upgraded_nodes(&world).any(sees_first_release_member));

        world.setup.version = Version::V1;
        let joiner = world.start_new_node();
        world.run_until(|world| upgraded_nodes(world).all(sees_first_release_member));
        let joiner = world.nodes[&joiner].id();
        assert!(!world.etcd.contents().topology.is_on_ring(joiner));
    });
}

#[test]
fn no_fault_makes_an_upgraded_member_look_released() {
    for_each_seed(10, |seed| {
        let mut world = World::new(Setup {
            links_break: true,
            ..Setup::usual(seed)
        });
        let victim = world.staying_nodes().remove(0);
        world.isolate(&victim, world.now() + 2000);
        world.kill(&victim);
        world.start_new_node();
        world.run_until(|world| {
            assert!(!upgraded_nodes(world).any(sees_first_release_member));
            world.is_stable()
        });
    });
}
