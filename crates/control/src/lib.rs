//! The rules service: rules and clients' tiers in SQLite, the feed that gateways follow, and the
//! console.
//!
//! This crate is a part of Tollgate's implementation. Run it as `tollgate control`.

mod active_rules;
mod api;
mod client_state;
mod db;
mod entry;
mod error;
mod export;
mod feed;
mod feed_cache;
mod gateways;
mod history;
mod import;
mod import_queue;
mod precondition;
mod problem;
mod refusals;
mod roles;
mod rules_diff;
mod service;
mod spreadsheet;
mod sqlite;
mod telemetry;
mod text;
mod time;
mod tokens;
mod users;
mod writes;

pub use crate::error::{OpenError, OpenErrorKind, RandomError};
pub use crate::service::Control;
pub use crate::tokens::Tokens;
pub use crate::users::Users;
