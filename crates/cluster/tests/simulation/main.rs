//! What a cluster promises, on seeded schedules of the state machine.
//!
//! Clients read every key at its owner in every tick. The key must hold the last acknowledged write,
//! unless that write was in the last 250 ms of a node that failed.
//!
//! `SEED=n` runs one schedule, and `SCHEDULES=n` sets how many each test runs.

mod channel;
mod keys;
mod ledger;
mod node;
mod world;

use std::panic::catch_unwind;

use tollgate_cluster::{IncarnationId, Phase};

use crate::keys::Keyspace;
use crate::world::{Setup, Workload, World};

/// Past this many nodes, a resize only removes some.
const MAX_NODES: usize = 5;

fn env_number(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap())
}

fn for_each_seed(default_count: u64, schedule: fn(u64)) {
    let seeds = match env_number("SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..env_number("SCHEDULES").unwrap_or(default_count),
    };
    for seed in seeds {
        let result = catch_unwind(|| schedule(seed));
        assert!(result.is_ok(), "failed with SEED={seed}");
    }
}

/// Three nodes and one replica, with delays of up to 0, 30 or 60 ms.
fn usual_setup(seed: u64) -> Setup {
    Setup {
        seed,
        nodes: 3,
        replicas: 1,
        max_delay_ms: seed % 3 * 30,
    }
}

fn pick_staying_node(world: &mut World) -> IncarnationId {
    let staying = world.staying_nodes();
    staying[world.random.usize(..staying.len())]
}

/// Starts some joins and leaves, at once or close together, and keeps at least `min_nodes`.
fn resize(world: &mut World, changes: u64, min_nodes: usize) {
    for _ in 0..changes {
        let can_shrink = world.staying_nodes().len() > min_nodes;
        if can_shrink && (world.nodes.len() > MAX_NODES || world.random.bool()) {
            let leaver = pick_staying_node(world);
            world.node_mut(leaver).leave();
        } else {
            world.start_node(None, Keyspace::new());
        }
        // A third of the pauses are 0.
        let pause_ms = world.random.u64(..600).saturating_sub(200);
        world.run_for(pause_ms);
    }
}

#[test]
fn joins_and_leaves_lose_nothing_and_hold_only_briefly() {
    for_each_seed(1000, |seed| {
        let max_delay_ms = [0, 30, 200][seed as usize % 3];
        let mut world = World::new(Setup {
            seed,
            nodes: 1 + seed % 4,
            replicas: (seed / 4 % 3) as u8,
            max_delay_ms,
        });
        resize(&mut world, 6, 1);
        world.run_until_stable();
        world.run_for(50);
        if max_delay_ms == 0 {
            let gap_ms = world.longest_gap_ms;
            assert!(gap_ms < 50, "held for {gap_ms} ms");
        }
    });
}

#[test]
fn a_killed_nodes_keys_are_served_within_five_seconds() {
    for_each_seed(600, |seed| {
        let mut world = World::new(usual_setup(seed));
        for _ in 0..2 {
            resize(&mut world, seed % 4, 3);
            let victim = pick_staying_node(&mut world);
            world.ledger.record_failure(victim, world.now);
            let killed = world.nodes.remove(&victim).unwrap();
            let pause_ms = world.random.u64(..4000);
            world.run_for(pause_ms);

            let keeps_name = world.random.bool();
            world.start_node(keeps_name.then_some(killed.me.name), Keyspace::new());
            world.run_until_stable();
        }
        let gap_ms = world.longest_gap_ms;
        assert!(gap_ms < 5000, "unserved for {gap_ms} ms");
    });
}

#[test]
fn a_node_that_froze_or_was_cut_off_rejoins_and_overwrites_nothing() {
    for_each_seed(600, |seed| {
        let mut world = World::new(usual_setup(seed));
        resize(&mut world, seed / 3 % 3, 3);
        let victim = pick_staying_node(&mut world);
        let until = world.now + world.random.u64(100..7000);
        let kind_of_fault = world.random.u8(..3);
        world.ledger.record_failure(victim, world.now);
        let faults = &mut world.node_mut(victim).faults;
        match kind_of_fault {
            0 => faults.frozen_until = until,
            1 => faults.cut_from_etcd_until = until,
            _ => {
                faults.cut_from_etcd_until = until;
                faults.cut_from_peers_until = until;
            }
        }
        world.run_until_stable();
        world.run_for(300);
    });
}

#[test]
fn decisions_go_on_without_etcd_and_its_return_moves_nothing() {
    for_each_seed(200, |seed| {
        let mut world = World::new(usual_setup(seed));
        let before = world.etcd.topology.clone();
        world.etcd_paused_until = world.now + world.random.u64(100..6000);
        world.run_until_stable();
        world.run_for(1500);
        assert_eq!(world.etcd.topology, before);
        assert_eq!(world.longest_gap_ms, 0);

        // Changes wait for etcd, even one that was under way.
        resize(&mut world, 2, 2);
        world.etcd_paused_until = world.now + 4000;
        world.run_until_stable();
    });
}

#[test]
fn usage_is_as_of_the_snapshots_once_every_node_is_back() {
    for_each_seed(300, |seed| {
        let mut world = World::new(Setup {
            replicas: (seed % 2) as u8,
            ..usual_setup(seed)
        });
        world.workload = Workload::Writes;
        world.run_for(500);
        world.workload = Workload::Idle;

        // Under new names, the keys have new owners.
        let keeps_names = seed % 4 < 2;
        for stopped in std::mem::take(&mut world.nodes).into_values() {
            world.start_node(keeps_names.then_some(stopped.me.name), stopped.keys);
            let pause_ms = world.random.u64(..3000).saturating_sub(1000);
            world.run_for(pause_ms);
        }

        // A node that is evicted before it has offered its snapshot must not lose it.
        world.run_for(seed % 5 * 20);
        let mut nodes = world.nodes.values_mut();
        if let Some(node) = nodes.find(|node| node.machine.phase() == Some(Phase::Restoring)) {
            node.faults.frozen_until = world.now + seed % 7 * 1000;
        }
        world.run_until_stable();
        world.workload = Workload::WritesAndDeletes;
        world.run_for(50);
    });
}

#[test]
fn the_last_node_waits_to_hand_over_to_one_that_is_restoring() {
    for_each_seed(100, |seed| {
        let mut world = World::new(Setup {
            nodes: 1,
            ..usual_setup(seed)
        });
        world.workload = Workload::Writes;
        world.run_for(500);
        let last = pick_staying_node(&mut world);
        world.start_node(None, world.nodes[&last].keys.clone());
        while world.etcd.topology.members.len() < 2 {
            world.run_for(10);
        }
        world.node_mut(last).leave();
        world.run_until_stable();
        world.run_for(50);
    });
}
