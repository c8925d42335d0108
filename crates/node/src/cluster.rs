//! The I/O for `tollgate-cluster`: one thread connects its driver to etcd, the peers and the store.
//! `docs/cluster-design.md` explains the design.
//!
//! Start at `thread`, which runs `join`, then `etcd_session` and `background`, and at last `leave`.
//! Each of them reaches the driver through `runner`. A node has two links with each peer: it sends
//! on `outbound`, and receives on `inbound`.
//!
//! These modules know the rest of the node only as a [`LocalNode`].

mod background;
mod config;
mod dial;
mod error;
mod etcd;
mod etcd_session;
mod host;
mod inbound;
mod join;
mod leave;
mod link;
mod local_node;
mod outbound;
mod pacer;
mod runner;
mod status;
mod task;
mod thread;
mod view;

pub use self::config::ClusterConfig;
pub(crate) use self::dial::PROBE;
pub use self::error::JoinError;
pub use self::etcd::{EtcdConfig, EtcdError, EtcdLogin};
pub(crate) use self::local_node::{ClientPort, Cluster, LinkRequest, LocalNode};
pub(crate) use self::status::Status;
pub(crate) use self::thread::ClusterThread;
pub(crate) use self::view::{NodeInfo, SlotRoute, View};
