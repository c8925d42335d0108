//! Gives the driver the node's store and clocks, and takes its routes to the workers.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::MutexGuard;
use tollgate_cluster::{Host, IncarnationId, Phase, StateMachine};
use tollgate_core::Time;
use tollgate_store::Store;

use super::dial::PROBE;
use super::local_node::LocalNode;
use super::status::Status;
use super::view::View;

pub(super) fn new_incarnation() -> IncarnationId {
    fastrand::u64(PROBE + 1..)
}

pub(super) struct NodeHost {
    node: Arc<dyn LocalNode>,
    started: Instant,
    /// When the hand-over under way began.
    holding_since: Cell<Option<Instant>>,
}

impl NodeHost {
    pub(super) fn new(node: Arc<dyn LocalNode>) -> NodeHost {
        NodeHost {
            node,
            started: Instant::now(),
            holding_since: Cell::new(None),
        }
    }

    pub(super) fn status(&self) -> MutexGuard<'_, Status> {
        self.node.cluster().status.lock()
    }

    fn measure_hold(&self, is_handing_over: bool, now: Instant) {
        let since = self.holding_since.take().unwrap_or(now);
        let mut status = self.status();
        status.longest_hold = status.longest_hold.max(now - since);
        if is_handing_over {
            self.holding_since.set(Some(since));
        }
    }

    fn report_view(&self, machine: &StateMachine, view: Arc<View>) {
        let mut status = self.status();
        if status.phase != machine.phase() || status.view.epoch != view.epoch {
            tracing::info!(
                epoch = view.epoch,
                members = view.nodes.len(),
                phase = machine.phase().map_or("outside", Phase::name),
                slots = view.served_slots().count(),
                "the cluster has changed"
            );
        }
        status.incarnation = machine.incarnation();
        status.phase = machine.phase();
        status.view = view;
    }
}

impl Host for NodeHost {
    fn store(&self) -> &Store {
        self.node.store()
    }

    fn store_time(&self) -> Time {
        self.node.now()
    }

    fn now_ms(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }

    fn new_incarnation(&self) -> IncarnationId {
        new_incarnation()
    }

    fn install_routes(&self, machine: &StateMachine) {
        let view = Arc::new(View::new(machine));
        let now = Instant::now();
        self.node.install_view(&view);
        self.node.cluster().rerouted.send_replace(());
        self.measure_hold(machine.is_handing_over(), now);
        self.report_view(machine, view);
    }

    fn request_snapshot(&self) {
        self.node.request_snapshot();
    }
}
