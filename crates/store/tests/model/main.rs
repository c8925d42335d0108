//! The store, against the naive model that the core crate tests the algorithms with.

mod action;
mod chunks;
mod damaged_chunks;
mod decisions;
mod every_command;
mod keyspace;
mod merges;
#[path = "../../../core/tests/model/naive/mod.rs"]
mod naive;
mod pair;
mod released_format;
mod replay;
mod replicas;
mod replication;
mod scripts;
