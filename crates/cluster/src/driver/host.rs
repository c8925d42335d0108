//! What the driver needs from the node that it runs in.

use tollgate_core::Time;
use tollgate_store::Store;

use crate::machine::StateMachine;
use crate::topology::IncarnationId;

/// The node that a driver runs in: a server, or a node of the simulation.
pub trait Host {
    /// The node's keys. The store must track its changes.
    fn store(&self) -> &Store;

    /// The time on the store's clock.
    fn store_time(&self) -> Time;

    /// Milliseconds on a monotonic clock, for timers.
    fn now_ms(&self) -> u64;

    /// An id that no node has had. It is never 0.
    fn new_incarnation(&self) -> IncarnationId;

    /// Puts the machine's routes in force. Once this returns, no hit may land under the old ones.
    /// It is also called when [`StateMachine::first_release_member`] changes.
    fn install_routes(&self, machine: &StateMachine);

    /// Starts a snapshot if the node has a data folder, and does not wait for it.
    fn request_snapshot(&self);
}
