//! In a cluster, whether a command runs here, waits, or is sent elsewhere.

use std::sync::atomic::Ordering::SeqCst;

use tollgate_protocol::{Args, slot_of};

use super::spec::Command;
use super::{Call, Refusal};
use crate::cluster::SlotRoute;
use crate::session::Next;

pub(super) fn cross_slot() -> Refusal {
    Refusal("CROSSSLOT Keys in request don't hash to the same slot".into())
}

impl Call<'_> {
    /// Whether a key is served here. It is always so outside a cluster.
    #[inline]
    pub(crate) fn is_here(&self, key: &[u8]) -> bool {
        self.view
            .is_none_or(|view| view.route(slot_of(key)) == SlotRoute::Here)
    }

    /// Whether a command may go on now. If not, it is refused, or held to be tried again.
    #[inline]
    pub(super) fn route(&mut self, command: &Command, args: Args) -> Result<bool, Refusal> {
        let Some(view) = self.view else {
            return Ok(true);
        };
        let mut slots = command.keys_in(args).map(slot_of);
        match slots.next() {
            Some(slot) if slots.any(|other| other != slot) => Err(cross_slot()),
            Some(slot) => self.route_slot(slot),
            None if command.name.starts_with("cluster|") && !view.has_owners() => self.hold(),
            None => Ok(true),
        }
    }

    pub(super) fn route_slot(&mut self, slot: u16) -> Result<bool, Refusal> {
        let Some(view) = self.view else {
            return Ok(true);
        };
        match view.route(slot) {
            SlotRoute::Here => Ok(true),
            SlotRoute::Hold => self.hold(),
            SlotRoute::Moved(index) => {
                let owner = &view.nodes[usize::from(index)];
                Err(Refusal(format!(
                    "MOVED {slot} {}:{}",
                    owner.host, owner.port
                )))
            }
        }
    }

    /// Many clients hand `TRYAGAIN` to their caller, so the command waits for the routes to change.
    fn hold(&mut self) -> Result<bool, Refusal> {
        let cluster = self
            .node
            .cluster
            .as_ref()
            .expect("only a node in a cluster has a view");
        let mut rerouted = cluster.rerouted.subscribe();
        if self.node.stopping.load(SeqCst) {
            return Err(Refusal("CLUSTERDOWN The node is stopping".into()));
        }
        self.next = Next::Hold(Box::pin(async move { _ = rerouted.changed().await }));
        Ok(false)
    }
}
