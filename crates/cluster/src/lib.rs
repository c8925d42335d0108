//! Who serves which slot, and how slots move.
//!
//! etcd holds one [`Topology`], which nodes change by compare-and-swap, and a leased key for each
//! node that is alive. Each node runs a [`Machine`], which does no I/O: it is told what etcd and its
//! peers say, and answers with what to serve, stream and propose. That lets seeded tests run it
//! through thousands of joins, crashes and delays.
//!
//! This crate is a part of Tollgate's implementation.

pub mod etcd;
mod layout;
mod machine;
mod topology;
pub mod wire;

pub use fixedbitset::FixedBitSet as Slots;

pub use crate::layout::Placer;
pub use crate::machine::{Action, Fate, Machine, Message, Reply, Route};
pub use crate::topology::{Boot, MAX_MEMBERS, MAX_REPLICAS, Member, Phase, Topology};
