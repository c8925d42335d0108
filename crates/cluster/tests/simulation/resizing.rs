//! Joins, leaves, and stops of the whole cluster.

use tollgate_cluster::wire::Version;
use tollgate_cluster::{ExitReason, Phase};

use crate::clients::Workload;
use crate::schedules::{for_each_seed, pause, resize};
use crate::world::{Setup, World};

#[test]
fn joins_and_leaves_lose_nothing_and_hold_only_briefly() {
    for_each_seed(200, |seed| {
        let max_delay_ms = [0, 30, 100][seed as usize % 3];
        let is_released_protocol = seed.is_multiple_of(5);
        let mut world = World::new(Setup {
            nodes: 1 + seed % 4,
            replicas: (seed / 4 % 3) as u8,
            max_delay_ms,
            links_break: max_delay_ms > 0,
            shard_ms: [10, 100][seed as usize / 12 % 2],
            version: if is_released_protocol {
                Version::V1
            } else {
                Version::V2
            },
            ..Setup::usual(seed)
        });
        resize(&mut world, 6, 1);
        world.run_until_stable();
        world.run_for(50);
        world.assert_nothing_lost();
        for stopped in &world.exited {
            assert_eq!(stopped.reason, Some(ExitReason::HandedOver));
        }
        if max_delay_ms == 0 {
            let gap_ms = world.clients.longest_gap_ms;
            assert!(gap_ms < 50, "held for {gap_ms} ms");
        }
    });
}

#[test]
fn usage_is_as_of_the_snapshots_once_every_node_is_back() {
    for_each_seed(75, |seed| {
        let mut world = World::new(Setup {
            replicas: (seed % 2) as u8,
            links_break: true,
            ..Setup::usual(seed)
        });
        world.clients.workload = Workload::Writes;
        world.run_for(500);
        world.clients.workload = Workload::Idle;
        world.run_for(300);

        // Under new names, the keys have new owners.
        let keeps_names = seed % 4 < 2;
        let names = world.staying_nodes();
        let stopped: Vec<_> = names.iter().map(|name| world.kill(name)).collect();
        for stopped in stopped {
            let name = if keeps_names {
                stopped.name
            } else {
                world.new_name()
            };
            world.start_node(name, &stopped.snapshot);
            pause(&mut world, 2000);
        }

        // A node that is evicted before it has offered its snapshot must not lose it.
        world.run_for(seed % 5 * 20);
        let until = world.now() + seed % 7 * 1000;
        let mut nodes = world.nodes.values_mut();
        if let Some(node) = nodes.find(|node| node.machine().phase() == Some(Phase::Restoring)) {
            node.frozen_until = until;
        }
        world.run_until_stable();
        world.assert_nothing_lost();
        world.clients.workload = Workload::WritesAndDeletes;
        world.run_for(50);
    });
}

#[test]
fn the_last_node_waits_to_hand_over_to_one_that_is_restoring() {
    for_each_seed(25, |seed| {
        let mut world = World::new(Setup {
            nodes: 1,
            ..Setup::usual(seed)
        });
        world.clients.workload = Workload::Writes;
        world.run_for(500);
        let last = world.staying_nodes().remove(0);
        let snapshot = world.nodes[&last].snapshot();
        let name = world.new_name();
        world.start_node(name, &snapshot);
        world.run_until(|world| world.etcd.contents().topology.members.len() == 2);
        world.node_mut(&last).leave();
        world.run_until_stable();
        world.run_for(50);
        world.assert_nothing_lost();
    });
}
