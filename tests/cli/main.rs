//! The `tollgate` binary, run as a user runs it.

mod commands;
mod connections;
mod decisions;
mod fleet;
mod gateway;
mod memory;
mod monitoring;
mod redis_clients;
mod rules;
mod security;
mod snapshots;
mod support;
mod transactions;
