//! The server: connections, the command table, and the tuned path from a socket to the store.
//!
//! [`Node::start`] binds a port and runs one single-threaded runtime per worker over one shared
//! store. A connection works in turns: it reads a batch of requests, decides them, and writes all
//! their replies at once.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-client`.

mod access;
mod batch;
mod clients;
mod cluster;
mod commands;
mod config;
mod connection;
mod connection_handle;
mod data_dir;
mod error;
mod forward;
mod hit_recorder;
mod listener;
mod node;
mod outbox;
mod parsed_commands;
mod saver;
mod session;
mod shared;
mod snapshot;
mod stats;
mod telemetry;
mod tls;
mod worker;

pub use crate::access::AccountsError;
pub use crate::cluster::{ClusterConfig, EtcdConfig, EtcdError, EtcdLogin, JoinError};
pub use crate::config::Config;
pub use crate::error::Error;
pub use crate::node::{Monitor, Node};
pub use crate::snapshot::{SnapshotError, read_snapshot};
pub use crate::tls::TlsFiles;
