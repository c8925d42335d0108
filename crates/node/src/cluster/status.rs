//! What a node reports of its part in the cluster, in `INFO`, the metrics and `/readyz`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tollgate_cluster::{Health, IncarnationId, Phase};

use super::view::View;

/// A cluster thread that has not reported for this long has stalled, and replication with it.
const STALL_TIMEOUT: Duration = Duration::from_millis(250);

#[derive(Clone, Default)]
pub(crate) struct Status {
    pub(crate) node_name: String,
    pub(crate) incarnation: IncarnationId,
    /// `None` while the node is not a member.
    pub(crate) phase: Option<Phase>,
    /// Whether etcd answers, and takes writes.
    pub(crate) etcd_up: bool,
    /// Whether etcd refuses writes because of an alarm, such as NOSPACE.
    pub(crate) etcd_alarm: bool,
    /// How long etcd has made this node's lease.
    pub(crate) lease_ttl: Duration,
    pub(crate) health: Health,
    /// When the cluster's thread last sent the node's changes, and reported its health.
    reported_at: Option<Instant>,
    /// The longest hand-over since the node started.
    pub(crate) longest_hold: Duration,
    pub(crate) view: Arc<View>,
}

impl Status {
    pub(super) fn set_health(&mut self, health: Health) {
        self.health = health;
        self.reported_at = Some(Instant::now());
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.health.is_ready && self.stalled_for().is_zero()
    }

    /// How far the slowest follower is behind.
    pub(crate) fn lag(&self) -> Duration {
        Duration::from_millis(self.health.lag_ms) + self.stalled_for()
    }

    fn stalled_for(&self) -> Duration {
        match self.reported_at.map(|at| at.elapsed()) {
            Some(silence) if silence > STALL_TIMEOUT => silence,
            Some(_) | None => Duration::ZERO,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_whose_cluster_thread_has_stalled_lags_and_is_not_ready() {
        let status = Status {
            health: Health {
                is_ready: true,
                ..Health::default()
            },
            reported_at: Instant::now().checked_sub(Duration::from_secs(1)),
            ..Status::default()
        };
        assert!(!status.is_ready());
        assert!(status.lag() >= Duration::from_secs(1));
    }
}
