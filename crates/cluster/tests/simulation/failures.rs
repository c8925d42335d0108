//! Kills, freezes and cuts, one kind at a time.

use crate::clients::Workload;
use crate::network::Path;
use crate::node::{Name, Snapshot};
use crate::schedules::{for_each_seed, pause, resize};
use crate::world::{Setup, World};

#[test]
fn a_killed_nodes_keys_are_served_within_a_second() {
    for_each_seed(50, |seed| {
        let mut world = World::new(Setup {
            replicas: 1 + (seed % 2) as u8,
            max_delay_ms: seed % 3 * 15,
            ..Setup::usual(seed)
        });
        // A node that has only just reached etcd is slower to evict.
        world.run_for(3000);
        let victim = world.staying_nodes().remove(0);
        world.kill(&victim);
        pause(&mut world, 1500);
        world.start_node(victim, &Snapshot::new());
        world.run_until_stable();
        world.assert_nothing_lost();
        let gap_ms = world.clients.longest_gap_ms;
        assert!(gap_ms < 1000, "unserved for {gap_ms} ms");
    });
}

#[test]
fn a_node_that_dies_at_any_moment_is_replaced_within_five_seconds() {
    for_each_seed(100, |seed| {
        let mut world = World::new(Setup {
            links_break: true,
            ..Setup::usual(seed)
        });
        world.clients.workload = Workload::Writes;
        world.clients.ledger.allows_merges = true;
        for _ in 0..2 {
            resize(&mut world, seed % 4, 3);
            let victim = world.staying_nodes().remove(0);
            let down_ms = world.random.u64(..4000);
            if world.random.bool() {
                world.isolate(&victim, world.now() + down_ms);
            }
            world.kill(&victim);
            world.run_for(down_ms);

            let keeps_name = world.random.bool();
            let name = if keeps_name { victim } else { world.new_name() };
            world.start_node(name, &Snapshot::new());
            world.run_until_stable();
        }
        world.assert_nothing_lost();
        let gap_ms = world.clients.longest_gap_ms;
        assert!(gap_ms < 5000, "unserved for {gap_ms} ms");
    });
}

fn freeze_or_cut_off(world: &mut World, victim: &Name) {
    let until = world.now() + world.random.u64(100..7000);
    world.expect_failure(victim);
    if world.random.bool() {
        world.node_mut(victim).frozen_until = until;
    } else {
        world.node_mut(victim).cut_from_etcd_until = until;
        world.isolate(victim, until);
    }
}

#[test]
fn a_node_that_froze_or_was_cut_off_rejoins_and_undoes_no_reset() {
    for_each_seed(75, |seed| {
        let mut world = World::new(Setup {
            replicas: 1 + (seed % 2) as u8,
            ..Setup::usual(seed)
        });
        world.run_for(500);
        let victim = world.staying_nodes().remove(0);
        freeze_or_cut_off(&mut world, &victim);
        world.run_until_stable();
        world.run_for(300);
        world.assert_nothing_lost();
    });
}

#[test]
fn a_node_that_fails_during_a_resize_rejoins_and_overwrites_nothing() {
    for_each_seed(100, |seed| {
        let mut world = World::new(Setup {
            links_break: true,
            ..Setup::usual(seed)
        });
        world.clients.workload = Workload::Writes;
        world.clients.ledger.allows_merges = true;
        resize(&mut world, 1 + seed / 3 % 3, 3);
        let victim = world.staying_nodes().remove(0);
        freeze_or_cut_off(&mut world, &victim);
        world.run_until_stable();
        world.run_for(300);
        world.assert_nothing_lost();
    });
}

#[test]
fn decisions_go_on_without_etcd_and_its_return_moves_nothing() {
    for_each_seed(30, |seed| {
        let mut world = World::new(Setup {
            links_break: true,
            ..Setup::usual(seed)
        });
        let epoch = world.epoch();
        world.etcd.paused_until = world.now() + world.random.u64(100..6000);
        world.run_until_stable();
        world.run_for(1500);
        assert_eq!(world.epoch(), epoch);
        assert_eq!(world.clients.longest_gap_ms, 0);

        // Joins wait for etcd, even one that was under way.
        resize(&mut world, 2, usize::MAX);
        world.etcd.paused_until = world.now() + 4000;
        world.run_until_stable();
    });
}

#[test]
fn nodes_that_lose_only_etcd_stay_members() {
    for_each_seed(20, |seed| {
        let mut world = World::new(Setup::usual(seed));
        let epoch = world.epoch();
        for name in &world.staying_nodes()[..2] {
            world.node_mut(name).cut_from_etcd_until = world.now() + world.random.u64(5000..8000);
        }
        world.run_until_stable();
        assert_eq!(world.epoch(), epoch);
        assert_eq!(world.clients.longest_gap_ms, 0);
    });
}

#[test]
fn a_node_that_stalls_does_not_take_its_peers_for_silent() {
    for_each_seed(10, |seed| {
        let mut world = World::new(Setup::usual(seed));
        let epoch = world.epoch();
        let names = world.staying_nodes();
        for name in &names[..2] {
            world.node_mut(name).cut_from_etcd_until = world.now() + 9000;
        }
        world.run_for(6000);
        world.node_mut(&names[2]).frozen_until = world.now() + 1500;
        world.run_until_stable();
        assert_eq!(world.epoch(), epoch);
    });
}

#[test]
fn a_node_that_was_cut_off_waits_for_its_links_before_it_evicts() {
    for_each_seed(10, |seed| {
        let mut world = World::new(Setup::usual(seed));
        world.clients.workload = Workload::Idle;
        world.run_for(3000);
        let epoch = world.epoch();
        let names = world.staying_nodes();
        let now = world.now();
        // TCP resumes an old connection later than it makes a new one.
        world.node_mut(&names[0]).cut_from_etcd_until = now + 1500;
        world
            .network
            .cut(&names[0], &names[1], Path::Silent, now + 4200);
        world.node_mut(&names[1]).cut_from_etcd_until = now + 8000;
        world.run_until_stable();
        assert_eq!(world.epoch(), epoch);
    });
}

#[test]
fn nodes_that_have_lost_etcd_learn_of_a_failover_from_their_peers() {
    for_each_seed(20, |seed| {
        let mut world = World::new(Setup {
            nodes: 4,
            ..Setup::usual(seed)
        });
        let names = world.staying_nodes();
        for name in &names[..2] {
            world.node_mut(name).cut_from_etcd_until = world.now() + 12_000;
        }
        world.run_for(4000);
        world.kill(&names[2]);
        world.run_until_stable();
        world.assert_nothing_lost();
        let gap_ms = world.clients.longest_gap_ms;
        assert!(gap_ms < 1500, "unserved for {gap_ms} ms");
    });
}

#[test]
fn a_cut_between_two_nodes_shows_as_lag_and_evicts_neither() {
    for_each_seed(20, |seed| {
        let mut world = World::new(Setup {
            replicas: 2,
            ..Setup::usual(seed)
        });
        world.run_for(3000);
        let epoch = world.epoch();
        let names = world.staying_nodes();
        let path = [Path::Silent, Path::Refusing][seed as usize % 2];
        let cut_ms = world.random.u64(50..1500) * 10;
        let until = world.now() + cut_ms + 10;
        world.network.cut(&names[0], &names[1], path, until);
        world.run_for(cut_ms);

        let health = world.nodes[&names[0]].driver.health();
        assert!(!health.is_ready);
        assert!(
            health.lag_ms.abs_diff(cut_ms) < 250,
            "{health:?} at {cut_ms} ms"
        );
        assert!(world.nodes[&names[2]].driver.health().is_ready);
        world.run_until_stable();
        assert_eq!(world.epoch(), epoch);
    });
}

#[test]
fn the_freshest_replica_is_promoted() {
    for_each_seed(30, |seed| {
        let replicas = 2 + seed % 2;
        let mut world = World::new(Setup {
            nodes: replicas + 1,
            replicas: replicas as u8,
            max_delay_ms: seed % 3 * 15,
            ..Setup::usual(seed)
        });
        let names = world.staying_nodes();
        let (owner, stale_followers) = (&names[0], &names[2..]);
        for follower in stale_followers {
            let until = world.now() + 12_000;
            world.network.cut(owner, follower, Path::Silent, until);
            world.run_for(1500);
        }
        let id = world.nodes[owner].id();
        world.kill(owner);
        // The owner reported a lag, but one follower had none.
        world.clients.ledger.record_failure(id, world.now() - 250);
        world.run_until_stable();
    });
}

#[test]
fn nodes_that_all_freeze_and_wake_at_different_times_lose_nothing() {
    for_each_seed(50, |seed| {
        let mut world = World::new(Setup {
            nodes: 3 + seed % 2,
            replicas: (seed / 2 % 3) as u8,
            ..Setup::usual(seed)
        });
        world.clients.workload = Workload::Idle;
        world.fill(200);
        world.clients.workload = Workload::ColdKeys;
        for name in world.staying_nodes() {
            world.node_mut(&name).frozen_until = world.now() + world.random.u64(5000..12_000);
        }
        world.run_until_stable();
        world.assert_nothing_lost();
    });
}
