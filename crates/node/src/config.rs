//! How a node is set up.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::cluster::ClusterConfig;
use crate::tls::TlsFiles;

/// How a node is set up. The default is one thread on a free loopback port.
#[non_exhaustive]
pub struct Config {
    /// Where to listen.
    pub address: SocketAddr,
    /// A second port at the same address, on which the node answers for the whole cluster.
    pub forward_port: Option<u16>,
    /// How many workers share the keyspace.
    pub threads: NonZeroUsize,
    /// The memory that keys may hold.
    pub max_memory: usize,
    /// The most connections at once.
    pub max_clients: usize,
    /// Whether time starts at 0 and moves only by `RL.CLOCK SET`.
    pub manual_clock: bool,
    /// Where snapshots are kept, if anywhere.
    pub data_dir: Option<PathBuf>,
    /// The password of the user `default`.
    pub password: Option<String>,
    /// A file of passwords, which takes the place of `password`.
    pub password_file: Option<PathBuf>,
    /// A TOML file of named users.
    pub users_file: Option<PathBuf>,
    /// A file of secrets, without one of which no peer link opens.
    pub cluster_secret_file: Option<PathBuf>,
    /// Whether, with no password and no users, only loopback peers are served.
    pub protected_mode: bool,
    /// With these, the port speaks only TLS.
    pub tls: Option<TlsFiles>,
    /// The cluster to join, if any.
    pub cluster: Option<ClusterConfig>,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            forward_port: None,
            threads: NonZeroUsize::MIN,
            max_memory: 1 << 30,
            max_clients: 20_000,
            manual_clock: false,
            data_dir: None,
            password: None,
            password_file: None,
            users_file: None,
            cluster_secret_file: None,
            protected_mode: true,
            tls: None,
            cluster: None,
        }
    }
}
