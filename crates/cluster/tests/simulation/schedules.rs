//! What the tests share: their seeds, and random joins and leaves.

use std::panic::catch_unwind;

use crate::world::World;

/// Past this many nodes, a resize only removes some.
const MAX_NODES: usize = 5;

fn env_number(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(text.parse().unwrap())
}

pub(crate) fn for_each_seed(default_count: u64, schedule: fn(u64)) {
    let seeds = match env_number("SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..env_number("SCHEDULES").unwrap_or(default_count),
    };
    for seed in seeds {
        let result = catch_unwind(|| schedule(seed));
        assert!(result.is_ok(), "failed with SEED={seed}");
    }
}

/// Starts some joins and leaves, at once or close together, and keeps at least `min_nodes`.
pub(crate) fn resize(world: &mut World, changes: u64, min_nodes: usize) {
    for _ in 0..changes {
        let staying = world.staying_nodes();
        if staying.len() > min_nodes && (world.nodes.len() > MAX_NODES || world.random.bool()) {
            world.node_mut(&staying[0]).leave();
        } else {
            world.start_new_node();
        }
        pause(world, 400);
    }
}

/// Runs for up to `max_ms`. A third of the pauses are 0.
pub(crate) fn pause(world: &mut World, max_ms: u64) {
    let pause_ms = world.random.u64(..max_ms * 3 / 2);
    world.run_for(pause_ms.saturating_sub(max_ms / 2));
}
