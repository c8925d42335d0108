//! The SQLite file. `connection` opens it, and each of the other modules queries one table.

pub(crate) mod changes;
pub(crate) mod clients;
pub(crate) mod connection;
pub(crate) mod versions;
