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
    pub(crate) etcd_up: bool,
    /// How far the slowest follower is behind.
    pub(crate) lag: Duration,
    /// The longest hand-over since the node started.
    pub(crate) longest_hold: Duration,
    pub(crate) view: Arc<View>,
}
