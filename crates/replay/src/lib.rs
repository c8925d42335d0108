//! Runs an access log through the engine, on the log's own time, and reports who would be denied.
//!
//! This crate is a part of Tollgate's implementation. Run it as `tollgate rules replay`.

mod access_log;
mod render;
mod replay;
mod report;
mod sorter;

pub use crate::replay::Replay;
pub use crate::report::Report;
