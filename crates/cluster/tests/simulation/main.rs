//! What a cluster promises, on seeded schedules of the state machine.
//!
//! Clients check every key at its owner all the time: it must hold the last write that was
//! acknowledged, short only of the last 250 ms on a node that failed. `SEED=n` runs one schedule, and
//! `SCHEDULES=n` more than the usual number.

mod ledger;
mod node;
mod world;

use std::collections::BTreeMap;
use std::panic::catch_unwind;

use tollgate_cluster::{Boot, Phase};

use crate::world::World;

fn schedules(usual: u64, schedule: fn(u64)) {
    let setting = |name| {
        std::env::var(name)
            .ok()
            .map(|number| number.parse::<u64>().unwrap())
    };
    for seed in setting("SEED").map_or(0..setting("SCHEDULES").unwrap_or(usual), |seed| {
        seed..seed + 1
    }) {
        assert!(
            catch_unwind(|| schedule(seed)).is_ok(),
            "failed with SEED={seed}"
        );
    }
}

fn pick(world: &mut World) -> Boot {
    let staying = world.staying();
    staying[world.random.usize(..staying.len())]
}

/// Starts some joins and leaves, at once or close together, and keeps `fewest` nodes.
fn resize(world: &mut World, changes: usize, fewest: usize) {
    for _ in 0..changes {
        if world.staying().len() > fewest && (world.nodes.len() > 5 || world.random.bool()) {
            let leaver = pick(world);
            let node = world.nodes.get_mut(&leaver).unwrap();
            node.leaving = true;
            node.machine.leave();
        } else {
            world.start(None, BTreeMap::new());
        }
        let pause = world.random.u64(..600).saturating_sub(200);
        world.run(pause);
    }
}

#[test]
fn joins_and_leaves_lose_nothing_and_hold_only_briefly() {
    schedules(1000, |seed| {
        let delay_ms = [0, 30, 200][seed as usize % 3];
        let mut world = World::new(seed, 1 + seed as usize % 4, (seed / 4 % 3) as u8, delay_ms);
        resize(&mut world, 6, 1);
        world.settle();
        world.run(50);
        assert!(
            delay_ms > 0 || world.longest_gap_ms < 50,
            "held for {} ms",
            world.longest_gap_ms
        );
    });
}

#[test]
fn a_killed_nodes_keys_are_served_within_five_seconds() {
    schedules(600, |seed| {
        let mut world = World::new(seed, 3, 1, seed % 3 * 30);
        for _ in 0..2 {
            resize(&mut world, seed as usize % 4, 3);
            let victim = pick(&mut world);
            world.ledger.failures.insert(victim, world.now);
            let name = world.nodes.remove(&victim).unwrap().me.name;
            let pause = world.random.u64(..4000);
            world.run(pause);
            let name = Some(name).filter(|_| world.random.bool());
            world.start(name, BTreeMap::new());
            world.settle();
        }
        assert!(
            world.longest_gap_ms < 5000,
            "unserved for {} ms",
            world.longest_gap_ms
        );
    });
}

#[test]
fn a_node_that_froze_or_was_cut_off_rejoins_and_overwrites_nothing() {
    schedules(600, |seed| {
        let mut world = World::new(seed, 3, 1, seed % 3 * 30);
        resize(&mut world, seed as usize / 3 % 3, 3);
        let (victim, until) = (pick(&mut world), world.now + world.random.u64(100..7000));
        world.ledger.failures.insert(victim, world.now);
        let node = world.nodes.get_mut(&victim).unwrap();
        match world.random.u8(..3) {
            0 => node.frozen_until = until,
            1 => node.cut_from_etcd_until = until,
            _ => (node.cut_from_etcd_until, node.cut_from_peers_until) = (until, until),
        }
        world.settle();
        world.run(300);
    });
}

#[test]
fn decisions_go_on_without_etcd_and_its_return_moves_nothing() {
    schedules(200, |seed| {
        let mut world = World::new(seed, 3, 1, seed % 3 * 30);
        let before = world.etcd.topology.clone();
        world.etcd_paused_until = world.now + world.random.u64(100..6000);
        world.settle();
        world.run(1500);
        assert_eq!((&world.etcd.topology, world.longest_gap_ms), (&before, 0));

        // Changes wait, even one that was under way.
        resize(&mut world, 2, 2);
        world.etcd_paused_until = world.now + 4000;
        world.settle();
    });
}

#[test]
fn usage_is_as_of_the_snapshots_once_every_node_is_back() {
    schedules(300, |seed| {
        let mut world = World::new(seed, 3, (seed % 2) as u8, seed % 3 * 30);
        world.writes = Some(false);
        world.run(500);
        world.writes = None;
        // Under new names, the keys have new owners.
        for (_, node) in std::mem::take(&mut world.nodes) {
            world.start(Some(node.me.name).filter(|_| seed % 4 < 2), node.keys);
            let pause = world.random.u64(..3000).saturating_sub(1000);
            world.run(pause);
        }
        // One that is given up for dead before it has offered its snapshot must not lose it.
        world.run(seed % 5 * 20);
        let restoring = world
            .nodes
            .values_mut()
            .find(|node| node.machine.phase() == Some(Phase::Restoring));
        restoring
            .into_iter()
            .for_each(|node| node.frozen_until = world.now + seed % 7 * 1000);
        world.settle();
        world.writes = Some(true);
        world.run(50);
    });
}

#[test]
fn the_last_node_waits_to_hand_over_to_one_that_is_restoring() {
    schedules(100, |seed| {
        let mut world = World::new(seed, 1, 1, seed % 3 * 30);
        world.writes = Some(false);
        world.run(500);
        let last = pick(&mut world);
        world.start(None, world.nodes[&last].keys.clone());
        while world.etcd.topology.members.len() < 2 {
            world.run(10);
        }
        let node = world.nodes.get_mut(&last).unwrap();
        node.leaving = true;
        node.machine.leave();
        world.settle();
        world.run(50);
    });
}
