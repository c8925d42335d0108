//! Faults of every kind, each of which may start before the others have ended.

use crate::clients::Workload;
use crate::network::Path;
use crate::node::{Name, Snapshot};
use crate::schedules::{for_each_seed, pause};
use crate::world::{Setup, World};

#[derive(Clone, Copy, Debug)]
enum Fault {
    Freeze,
    CutFromEtcd,
    SilentPairCut,
    RefusingPairCut,
    CutFromAll,
    EtcdPause,
    Leave,
    Kill,
}

const FAULTS: [Fault; 8] = [
    Fault::Freeze,
    Fault::CutFromEtcd,
    Fault::SilentPairCut,
    Fault::RefusingPairCut,
    Fault::CutFromAll,
    Fault::EtcdPause,
    Fault::Leave,
    Fault::Kill,
];

#[test]
fn overlapping_faults_lose_nothing_while_a_copy_exists() {
    for_each_seed(100, |seed| {
        let mut world = World::new(Setup {
            nodes: 3 + seed % 3,
            replicas: 1 + (seed / 3 % 2) as u8,
            links_break: true,
            shard_ms: [10, 300][seed as usize / 6 % 2],
            ..Setup::usual(seed)
        });
        world.clients.workload = Workload::ColdKeys;
        world.run_for(1000);
        for _ in 0..8 {
            start_any_fault(&mut world);
            pause(&mut world, 3000);
            restart_exited_nodes(&mut world);
        }
        while !world.is_stable() {
            world.run_until(|world| world.is_stable() || !world.exited.is_empty());
            restart_exited_nodes(&mut world);
        }
        world.assert_nothing_lost();
    });
}

fn restart_exited_nodes(world: &mut World) {
    for stopped in std::mem::take(&mut world.exited) {
        world.start_node(stopped.name, &stopped.snapshot);
    }
}

fn start_any_fault(world: &mut World) {
    let mut names: Vec<Name> = world.nodes.keys().cloned().collect();
    world.random.shuffle(&mut names);
    let [victim, other, ..] = &names[..] else {
        return;
    };
    let until = world.now() + world.random.u64(100..8000);
    let fault = world.random.choice(FAULTS).unwrap();
    if world.is_tracing {
        println!("fault {fault:?} hits {victim} (and {other}) until {until}");
    }
    match fault {
        Fault::Freeze => world.node_mut(victim).frozen_until = until,
        Fault::CutFromEtcd => world.node_mut(victim).cut_from_etcd_until = until,
        Fault::SilentPairCut => world.network.cut(victim, other, Path::Silent, until),
        Fault::RefusingPairCut => world.network.cut(victim, other, Path::Refusing, until),
        Fault::CutFromAll => {
            world.node_mut(victim).cut_from_etcd_until = until;
            world.isolate(victim, until);
        }
        Fault::EtcdPause => world.etcd.paused_until = until,
        Fault::Leave => world.node_mut(victim).leave(),
        Fault::Kill => {
            // While the cluster is not stable, the victim may have a key's only copy.
            let has_replicas = world.is_stable();
            let stopped = world.kill(victim);
            let snapshot = if has_replicas {
                Snapshot::new()
            } else {
                stopped.snapshot
            };
            world.start_node(stopped.name, &snapshot);
        }
    }
}
