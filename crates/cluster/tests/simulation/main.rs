//! What a cluster promises, on seeded schedules of the real driver and real stores.
//!
//! Clients read every hot key at its owner in every step. The key must hold the last acknowledged
//! write, unless that write was in the last 250 ms of a node that failed.
//!
//! `SEED=n` runs one schedule, and prints each change. `SCHEDULES=n` sets how many each test runs.

mod clients;
mod etcd;
mod failures;
mod intruders;
mod keys;
mod ledger;
mod links;
mod memory;
mod network;
mod node;
mod overlapping;
mod reservations;
mod resizing;
mod schedules;
mod upgrades;
mod world;
