//! The `tollgate` binary, run as a user runs it.

mod commands;
mod connections;
mod decisions;
mod memory;
mod monitoring;
mod redis_clients;
mod security;
mod snapshots;
mod support;
mod transactions;
