//! The SQLite file. `connection` opens it, and each of the other modules queries one table or topic.

pub(crate) mod accounts;
pub(crate) mod audit;
pub(crate) mod blocks;
pub(crate) mod changes;
pub(crate) mod clients;
pub(crate) mod connection;
mod expiring;
pub(crate) mod feed;
pub(crate) mod imports;
pub(crate) mod listing;
pub(crate) mod overrides;
mod replaced;
mod schema;
pub(crate) mod versions;
