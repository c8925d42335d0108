//! The `tollgate` binary, run as a user runs it.

mod bench;
mod budgets;
mod commands;
mod connections;
mod control;
mod decisions;
mod envoy;
mod fleet;
mod following;
mod gateway;
mod memory;
mod monitoring;
mod node_reloading;
mod plain_counters;
mod recipes;
mod redis_clients;
mod reloading;
mod replay;
mod rules;
mod security;
mod snapshots;
mod support;
mod transactions;
mod users;
