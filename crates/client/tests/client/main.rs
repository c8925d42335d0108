//! The client, against real nodes.

mod behaviour;
mod failures;
mod hot_keys;
mod support;
