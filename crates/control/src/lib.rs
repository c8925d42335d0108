//! The rules service: rules and clients' tiers in SQLite, the feed that gateways follow, and the console.
//!
//! This crate is a part of Tollgate's implementation. Run it as `tollgate control`.

mod api;
mod db;
mod feed;
mod import;
mod problem;
mod service;
mod tokens;

pub use crate::db::OpenError;
pub use crate::service::Control;
pub use crate::tokens::Tokens;
