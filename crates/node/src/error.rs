//! Why a node could not start, or could not stop cleanly.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use tollgate_net::TlsError;

use crate::access::AccountsError;
use crate::cluster::JoinError;
use crate::snapshot::SnapshotError;

/// Why a node could not start, or could not stop cleanly.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The address is taken, or is not this machine's.
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    /// The system refused a thread.
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    /// A file of users or passwords is missing or faulty.
    #[error(transparent)]
    Accounts(#[from] AccountsError),
    /// A certificate or key is missing or faulty.
    #[error(transparent)]
    Tls(#[from] TlsError),
    /// The data folder cannot be made or written to.
    #[error("cannot use the data folder {0}: {1}")]
    DataDir(PathBuf, io::Error),
    /// Another node has the data folder.
    #[error("the data folder {0} is in use by another node")]
    DataDirInUse(PathBuf),
    /// The snapshot cannot be loaded. It is left as it is.
    #[error("cannot load the snapshot {0}: {1}; restore it, or move it away to start empty")]
    Load(PathBuf, SnapshotError),
    /// A snapshot cannot be written.
    #[error("cannot save a snapshot in {0}: {1}")]
    Save(PathBuf, io::Error),
    /// The node has left its cluster, and could not hand everything over.
    #[error(
        "the other nodes have no room for all of this node's keys and replicas; with --data-dir \
         its snapshot keeps them, so start it again, and add a node or raise --max-memory"
    )]
    NoRoom,
    /// The node cannot join its cluster.
    #[error(transparent)]
    Join(#[from] JoinError),
}
