//! A rate limiter for Rust programs, over [Tollgate](Limiter::connect) nodes or a store
//! [in the process](Limiter::in_process).
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
//! # let node = tollgate_node::Node::start(Default::default()).unwrap();
//! # let url = format!("redis://{}", node.address());
//! use tollgate_client::{Limit, Limiter};
//!
//! let limiter = Limiter::connect([url])?;
//! let limit: Limit = "100/min token".parse()?;
//! let decision = limiter.hit("user:42", &limit).await?;
//! assert!(decision.allowed);
//! # Ok(()) }
//! ```
//!
//! Calls share one connection to each node and are pipelined by themselves. Each has a deadline, and
//! when the store cannot answer in time, the [`FailurePolicy`] does.

mod admin;
mod builder;
mod cluster;
mod decision;
mod denials;
mod dial;
mod endpoint;
mod error;
mod flight;
#[doc(hidden)]
pub mod internal;
mod limiter;
mod link;
mod local;
mod remote;
mod request;
mod router;
mod swap;
mod synced;
mod wires;

pub use tollgate_core::{Algorithm, InvalidLimit, Limit, Window};

pub use crate::builder::Builder;
pub use crate::decision::{Decision, Source};
pub use crate::error::Error;
pub use crate::limiter::{FailurePolicy, Limiter};
pub use crate::request::Request;
