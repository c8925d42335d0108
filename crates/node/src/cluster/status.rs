//! What a node reports of its part in the cluster, in `INFO`, the metrics and `/readyz`.

use std::sync::Arc;
use std::time::Duration;

use tollgate_cluster::{IncarnationId, Phase};

use super::view::View;

#[derive(Clone, Default)]
pub(crate) struct Status {
    pub(crate) node_name: String,
    pub(crate) incarnation: IncarnationId,
    /// `None` while the node is not a member.
    pub(crate) phase: Option<Phase>,
    pub(crate) ready: bool,
    /// Whether etcd answers, and takes writes.
    pub(crate) etcd_up: bool,
    /// Whether etcd refuses writes because of an alarm, such as NOSPACE.
    pub(crate) etcd_alarm: bool,
    /// How long etcd has made this node's lease.
    pub(crate) lease_ttl: Duration,
    /// How far the slowest follower is behind.
    pub(crate) lag: Duration,
    /// The longest hand-over since the node started.
    pub(crate) longest_hold: Duration,
    pub(crate) view: Arc<View>,
}
