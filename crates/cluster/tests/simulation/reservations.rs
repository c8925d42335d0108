//! Reservations on keys that move. The cluster must give every reply that one lone store gives.

use tollgate_cluster::{Host, Route};
use tollgate_core::{Algorithm, Decision, Limit, Operation, Request, Time, Window};
use tollgate_store::Store;

use crate::keys::{PLACEMENT, SLOTS};
use crate::schedules::{for_each_seed, resize};
use crate::world::{LOSS_WINDOW_MS, STABLE_WITHIN_MS, Setup, World};

const KEYS: u8 = 6;
const COMMANDS_PER_STEP: usize = 3;
/// Few enough that many hits are resends, and many settlements find a reservation.
const IDS: u8 = 40;
const MAX_LEASE_MS: u64 = 20_000;

enum Command {
    Hit(Request),
    Settle(Request),
    Cancel,
    Renew { lease_ms: u64 },
}

#[derive(Debug, PartialEq)]
enum Reply {
    Decided(Decision),
    Found(bool),
}

fn limit(algorithm: Algorithm, count: u64, window_ms: u64, units: u64) -> Limit {
    let window = Window::from_millis(window_ms).unwrap();
    let limit = Limit::new(algorithm, count, window).unwrap();
    limit.with_units(units).unwrap()
}

impl Command {
    fn random(id: &[u8], random: &mut fastrand::Rng) -> Command {
        let lease_ms = random.u64(1..MAX_LEASE_MS);
        let mut request = Request::new(limit(Algorithm::Log, 150, 4000, random.u64(..10)));
        let tokens = limit(Algorithm::Token, 100, 4000, random.u64(..10));
        request.push(tokens).unwrap();
        match random.u8(..6) {
            0 => Command::Settle(request),
            1 => Command::Cancel,
            2 => Command::Renew { lease_ms },
            _ => {
                let places = limit(Algorithm::Concurrent, 20, lease_ms, 1);
                request.push(places).unwrap();
                request.set_id(id).unwrap();
                Command::Hit(request)
            }
        }
    }

    fn run(&self, store: &Store, key: &[u8], id: &[u8], now: Time) -> Reply {
        let key = store.key(key);
        let reply = match self {
            Command::Hit(hit) => store
                .decide(key, Operation::Hit, hit, now)
                .map(Reply::Decided),
            Command::Settle(costs) => store.settle(key, id, Some(costs), now).map(Reply::Found),
            Command::Cancel => store.cancel(key, id, now).map(Reply::Found),
            Command::Renew { lease_ms } => store.renew(key, id, *lease_ms, now).map(Reply::Found),
        };
        reply.unwrap()
    }
}

/// Sends a command to the node that serves its key, if any does, and then to `lone`.
fn compare_one_command(world: &mut World, lone: &Store) {
    let slot = world.random.u8(..KEYS);
    let key = [slot, b'r'];
    let id = [world.random.u8(..IDS)];
    let command = Command::random(&id, &mut world.random);
    for node in world.nodes.values() {
        if node.machine().route(slot.into()) == Route::Here {
            let now = node.host.store_time();
            let reply = command.run(node.host.store(), &key, &id, now);
            assert_eq!(reply, command.run(lone, &key, &id, now), "at {now:?}");
        }
    }
}

/// Runs the clients for at least `min_ms`, and then until the cluster is stable.
fn compare_until_stable(world: &mut World, lone: &Store, min_ms: u64) {
    let started = world.now();
    while world.now() < started + min_ms || !world.is_stable() {
        assert!(world.now() < started + STABLE_WITHIN_MS, "it is stuck");
        for _ in 0..COMMANDS_PER_STEP {
            compare_one_command(world, lone);
        }
        world.step();
    }
}

#[test]
fn reservations_outlive_joins_leaves_and_failovers() {
    for_each_seed(20, |seed| {
        let mut world = World::new(Setup {
            replicas: 1 + (seed % 2) as u8,
            ..Setup::usual(seed)
        });
        let lone = Store::repeatable(world.setup.max_bytes, 1, SLOTS as u16, PLACEMENT.slot_of);
        compare_until_stable(&mut world, &lone, 2000);
        for _ in 0..3 {
            resize(&mut world, 1, 2);
            compare_until_stable(&mut world, &lone, 1000);
        }

        // The pause keeps the last commands out of what a failure may lose.
        world.run_for(LOSS_WINDOW_MS);
        let victim = world.staying_nodes().remove(0);
        world.kill(&victim);
        compare_until_stable(&mut world, &lone, 5000);
    });
}
