//! Why a node cannot join its cluster.

use std::io;

use tollgate_cluster::MAX_MEMBERS;

use super::etcd::EtcdError;

/// Why a node cannot join its cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum JoinError {
    /// The system refused the cluster's thread.
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    /// etcd cannot be reached or used.
    #[error(transparent)]
    Etcd(#[from] EtcdError),
    /// The address for clients and peers does not lead to this node.
    #[error(
        "cannot advertise {address}: {cause}; give --advertise a host:port that leads to this node"
    )]
    Advertise {
        /// The advertised address.
        address: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A live member has this node's name.
    #[error("the name {0} is in use by a live node of this cluster; give another with --node-name")]
    NameTaken(String),
    /// The cluster has no room for another member.
    #[error("cannot join the cluster: it has {MAX_MEMBERS} nodes, which is the most")]
    Full,
    /// A member refuses this node.
    #[error("cannot join {address}: {cause}")]
    Refused {
        /// The member's address.
        address: String,
        /// Why it refuses.
        cause: String,
    },
}
