//! How a node joins a cluster.

use super::etcd::EtcdConfig;

/// How a node joins a cluster.
#[non_exhaustive]
pub struct ClusterConfig {
    /// How to reach etcd.
    pub etcd: EtcdConfig,
    /// The cluster's name, which keeps clusters that share an etcd apart.
    pub name: String,
    /// The `host:port` that clients and peers are given. The default is where the node listens.
    pub advertise: Option<String>,
    /// The name that places the node on the ring. The default is its advertised address.
    pub node_name: Option<String>,
    /// How many followers each of the node's slots has.
    pub replicas: u8,
}

impl ClusterConfig {
    /// The cluster `default`, with one replica.
    pub fn new(etcd: EtcdConfig) -> ClusterConfig {
        ClusterConfig {
            etcd,
            name: "default".into(),
            advertise: None,
            node_name: None,
            replicas: 1,
        }
    }
}
