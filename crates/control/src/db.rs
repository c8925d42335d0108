//! The SQLite file. `connection` opens it, and each of the other modules queries one table.

#[allow(dead_code)]
pub(crate) mod audit;
pub(crate) mod changes;
pub(crate) mod clients;
pub(crate) mod connection;
pub(crate) mod versions;
