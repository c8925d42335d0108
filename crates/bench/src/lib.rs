//! The load generator: it sends hits at a set rate or flat out, and measures their latency.
//!
//! It writes to sockets itself. The client crate would answer repeated denials without asking the
//! node, and would cost more for each hit than the node does.
//!
//! This crate is a part of Tollgate's implementation. Run it as `tollgate bench`.

mod commands;
mod connection;
mod deadline;
mod dial;
mod error;
mod keys;
mod load;
mod measurements;
mod report;
mod schedule;
mod sender;
mod zipf;

pub use crate::error::Error;
pub use crate::keys::KeyDistribution;
pub use crate::load::Load;
pub use crate::report::Report;
