//! Who serves which slot, and how keys move between nodes.
//!
//! etcd holds one [`Topology`], which nodes change by compare-and-swap, and a leased key for each
//! live node. Each node runs a [`Driver`]. The driver is told what etcd and the peers say. It feeds
//! that to its [`StateMachine`], applies it to the store, and queues what to send and propose.
//!
//! This crate has no I/O and no clock, so seeded tests can run all of it through thousands of joins,
//! crashes and delays. `tollgate-node` does the I/O, and `docs/cluster-design.md` explains the
//! design.
//!
//! This crate is a part of Tollgate's implementation.

mod action;
mod contacts;
mod driver;
mod exchange;
mod failure_detector;
mod holdings;
mod layout;
mod lifecycle;
mod lineage;
mod link;
mod machine;
mod message;
mod peers;
mod promotion;
mod slot_set;
mod slot_table;
mod topology;
pub mod wire;

pub use crate::driver::{Driver, EtcdWrite, Health, Host, LinkFault, Receipt, TICK_INTERVAL_MS};
pub use crate::failure_detector::Leases;
pub use crate::layout::{Placement, RankNodes};
pub use crate::lifecycle::ExitReason;
pub use crate::lineage::{Lineage, LineageId, Position};
pub use crate::machine::{Route, StateMachine};
pub use crate::message::{Answer, Group, Inventory, Message, Reply, SlotSize};
pub use crate::topology::{
    Epoch, IncarnationId, MAX_MEMBERS, MAX_REPLICAS, Member, Phase, Topology,
};
