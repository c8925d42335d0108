//! How to reach etcd.

use tollgate_net::tls::ClientConfig;
use tollgate_net::{Live, Secrets};

/// How to reach etcd.
pub struct EtcdConfig {
    /// The client URLs of etcd's members. One with no scheme is `http`.
    pub urls: Vec<String>,
    /// For `https` URLs.
    pub tls: Live<ClientConfig>,
    /// Needed if etcd has authentication on.
    pub login: Option<EtcdLogin>,
}

/// A user of etcd.
pub struct EtcdLogin {
    /// The user's name.
    pub user: String,
    /// The passwords to try, in order.
    pub passwords: Live<Secrets>,
}
