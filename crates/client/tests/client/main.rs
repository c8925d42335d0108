//! The client, against real nodes.

mod backlog;
mod behaviour;
mod failover;
mod failures;
mod features;
mod guards;
mod hot_keys;
mod outages;
mod support;
mod synced;
mod upgrades;
