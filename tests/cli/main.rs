//! The `tollgate` binary, run as a user runs it.

mod commands;
mod connections;
mod decisions;
mod support;
