//! How to reach etcd.

use tollgate_net::tls::ClientConfig;

/// How to reach etcd.
pub struct EtcdConfig {
    /// The client URLs of etcd's members. One with no scheme is `http`.
    pub urls: Vec<String>,
    /// For `https` URLs.
    pub tls: ClientConfig,
    /// Needed if etcd has authentication on.
    pub login: Option<EtcdLogin>,
}

/// A user of etcd. It is not `Debug`, because of the password.
pub struct EtcdLogin {
    /// The user's name.
    pub user: String,
    /// The user's password.
    pub password: String,
}
