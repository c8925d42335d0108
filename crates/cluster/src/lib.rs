//! Who serves which slot, and how slots move.
//!
//! etcd holds one [`Topology`], which nodes change by compare-and-swap, and a leased key for each
//! live node. Each node runs a [`StateMachine`]. The machine is told what etcd and the peers say,
//! and it answers with what to serve, send and propose.
//!
//! This crate has no I/O and no clock, so seeded tests can run it through thousands of joins,
//! crashes and delays. `tollgate-node` does the I/O, and `docs/cluster.md` explains the design.
//!
//! This crate is a part of Tollgate's implementation.

mod action;
mod failure_detector;
mod layout;
mod lifecycle;
mod machine;
mod message;
mod peers;
mod slot_table;
mod topology;
pub mod wire;

pub use fixedbitset::FixedBitSet as SlotSet;

pub use crate::action::Action;
pub use crate::failure_detector::Leases;
pub use crate::layout::RankNodes;
pub use crate::lifecycle::ExitReason;
pub use crate::machine::{Route, StateMachine};
pub use crate::message::{Message, Reply};
pub use crate::topology::{
    Epoch, IncarnationId, MAX_MEMBERS, MAX_REPLICAS, Member, Phase, Topology,
};
