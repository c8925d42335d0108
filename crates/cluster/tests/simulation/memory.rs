//! Nodes that are nearly full. No node may be sent more than it has room for.

use tollgate_cluster::{ExitReason, Phase};

use crate::clients::Workload;
use crate::schedules::{for_each_seed, pause};
use crate::world::{Setup, Stopped, World};

const KEY_COUNT: usize = 10_000;

/// An idle cluster whose fullest node is at `percent` of its memory cap.
fn filled_cluster(setup: Setup, percent: usize) -> World {
    let fill = |setup| {
        let mut world = World::new(setup);
        world.clients.workload = Workload::Idle;
        world.fill(KEY_COUNT);
        world
    };
    // The same seed gives the same names, and so the same placement.
    let uncapped = fill(setup);
    let sizes = uncapped.nodes.values().map(|node| node.host.store.bytes());
    let max_bytes = sizes.max().unwrap() * 100 / percent;
    fill(Setup { max_bytes, ..setup })
}

fn stop_all(world: &mut World, by_signal: bool) -> Vec<Stopped> {
    let names = world.staying_nodes();
    if !by_signal {
        return names.iter().map(|name| world.kill(name)).collect();
    }
    for name in &names {
        world.node_mut(name).leave();
        pause(world, 50);
    }
    world.run_until(|world| world.nodes.is_empty());
    std::mem::take(&mut world.exited)
}

fn run_until_no_key_is_stranded(world: &mut World) {
    world.run_until(|world| {
        let mut nodes = world.nodes.values();
        world.is_stable() && nodes.all(|node| node.driver.health().stranded_keys == 0)
    });
}

#[test]
fn a_whole_cluster_that_is_80_percent_full_stops_and_comes_back_with_every_key() {
    for_each_seed(8, |seed| {
        let by_signal = seed & 1 > 0;
        let one_never_returns = seed & 2 > 0;
        let starts_in_turn = seed & 4 > 0;
        let setup = Setup {
            nodes: 6,
            shard_ms: 200,
            ..Setup::usual(seed)
        };
        let mut world = filled_cluster(setup, 80);
        let mut stopped = stop_all(&mut world, by_signal);
        if one_never_returns {
            stopped.pop();
        }
        for stopped in stopped {
            assert_eq!(stopped.reason, by_signal.then_some(ExitReason::Withdrawn));
            world.start_node(stopped.name, &stopped.snapshot);
            if starts_in_turn {
                world.run_until_stable();
            }
        }
        world.run_until_stable();
        world.assert_nothing_lost();
        let hold_ms = world.longest_hold_ms;
        assert!(
            hold_ms <= 50 + 4 * setup.max_delay_ms,
            "held for {hold_ms} ms"
        );
    });
}

#[test]
fn full_nodes_that_come_back_under_new_names_exchange_their_keys() {
    for_each_seed(3, |seed| {
        let mut world = filled_cluster(Setup::usual(seed), 70);
        for stopped in stop_all(&mut world, true) {
            let name = world.new_name();
            world.start_node(name, &stopped.snapshot);
            pause(&mut world, 3000);
        }
        run_until_no_key_is_stranded(&mut world);
        world.assert_nothing_lost();
    });
}

#[test]
fn a_leaver_keeps_its_keys_if_the_others_have_no_room() {
    for_each_seed(4, |seed| {
        let setup = Setup {
            nodes: 2 + seed % 2,
            replicas: (seed % 2) as u8,
            ..Setup::usual(seed)
        };
        let mut world = filled_cluster(setup, 84);
        let fullest = world
            .nodes
            .values()
            .max_by_key(|node| node.host.store.bytes());
        let leaver = fullest.unwrap().name.clone();
        world.node_mut(&leaver).leave();
        world.run_until(|world| world.exited.len() == 1 && world.is_stable());
        let stopped = world.exited.remove(0);
        assert_eq!(stopped.reason, Some(ExitReason::NoRoom));
        if setup.replicas > 0 {
            world.assert_nothing_lost();
        }
        world.start_node(stopped.name, &stopped.snapshot);
        run_until_no_key_is_stranded(&mut world);
        world.assert_nothing_lost();
    });
}

#[test]
fn a_joiner_with_no_room_for_its_slots_waits_and_lets_others_in() {
    for_each_seed(2, |seed| {
        let mut world = filled_cluster(Setup::usual(seed), 50);
        let max_bytes = world.setup.max_bytes;
        world.setup.max_bytes = max_bytes / 50;
        let small = world.start_new_node();
        world.run_for(2000);
        world.setup.max_bytes = max_bytes;
        let large = world.start_new_node();
        world.run_until(|world| world.nodes[&large].driver.health().is_ready);
        world.run_for(2000);
        world.assert_nothing_lost();
        assert_eq!(world.nodes[&small].machine().phase(), Some(Phase::Joining));
    });
}
