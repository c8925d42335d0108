//! The forwarding port's work: passing commands to the owners of their slots. `docs/forwarding.md`
//! says what a client sees.
//!
//! Start at `forwarder`. Each connection has one, which keeps its commands in a `queue`, sends them
//! in `group`s, and retries those that an owner did not run. All of a worker's connections share
//! one `link` to each owner. Commands that need every node are in `cluster_wide`.

mod cluster_wide;
mod dial;
mod forwarder;
mod group;
mod link;
mod merge;
mod owners;
mod queue;
mod reply;
mod resend;
mod scan_cursor;

pub(crate) use self::cluster_wide::ClusterWide;
pub(crate) use self::forwarder::Forwarder;
pub(crate) use self::merge::LocalResult;
pub(crate) use self::owners::{Links, Owners};
pub(crate) use self::queue::{ReplySize, Request, Shape};
