//! The commands: the table, how a request reaches its handler, and the handlers.
//!
//! To add a command, write a handler in the module for its topic, and give it a row in `table`.

// From a request to its handler.
mod call;
mod dispatch;
mod execute;
mod forwarding;
mod key_slots;
mod lookahead;
mod permission;
mod queued;
mod routing;
mod spec;
mod state;
mod table;
mod work;

// Arguments.
mod arg_spec;
mod args;
mod glob;
mod keyword;

// Handlers.
mod client;
mod cluster;
mod connection;
mod flush;
mod info;
mod introspection;
mod keys;
mod limits;
mod own_keys;
mod plain;
mod reservations;
mod scan;
mod scripting;
mod server;
mod throttle;
mod transaction;

pub(crate) use self::call::{Call, MAX_UNREAD_BYTES, NextStep};
pub(crate) use self::dispatch::dispatch;
pub(crate) use self::forwarding::forward_decision;
pub(crate) use self::lookahead::has_unheld_request;
pub(crate) use self::state::ConnectionState;
