//! The client, against real nodes.

mod behaviour;
mod failover;
mod failures;
mod hot_keys;
mod support;
mod synced;
