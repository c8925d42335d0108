//! Why a call to etcd failed.

/// Why a call to etcd failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum EtcdError {
    /// A retry may succeed.
    #[error("cannot reach etcd: {0}")]
    Unreachable(String),
    /// The settings, or what etcd holds, must be mended first.
    #[error("cannot use etcd: {0}")]
    Refused(String),
}
