//! Why a load cannot run.

use tokio::task::JoinError;
use tollgate_core::InvalidLimit;
use tollgate_net::NodeError;

/// Why a load cannot run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The keys' prefix is too long.
    #[error(transparent)]
    Key(#[from] InvalidLimit),
    /// The exponent is out of range.
    #[error("the Zipf exponent must be from 0 to 10")]
    ZipfExponent,
    /// A node cannot be reached, or refuses the connection.
    #[error(transparent)]
    Node(#[from] NodeError),
    /// A cluster is not ready.
    #[error("the cluster does not serve every slot")]
    UnservedSlots,
    /// A sender's task has panicked.
    #[error(transparent)]
    Panicked(#[from] JoinError),
}
