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
//!
//! To limit requests in flight, or to correct an estimate afterwards, take a [`Reservation`].

mod admin;
mod answer;
mod builder;
mod by_id;
mod count;
mod counters;
mod decision;
mod ending;
mod error;
mod full_decision;
mod held;
mod ids;
mod limiter;
mod local;
mod manual;
mod policy;
mod query;
mod remote;
mod report;
mod request;
mod reservation;
mod schedule;
mod waiting;

pub use tollgate_core::{Algorithm, InvalidLimit, Limit, Start, Window};

pub use crate::builder::Builder;
pub use crate::count::Count;
pub use crate::decision::{Decision, Source};
pub use crate::error::Error;
pub use crate::full_decision::{FullDecision, LimitStatus};
pub use crate::limiter::Limiter;
pub use crate::manual::ManualStore;
pub use crate::policy::FailurePolicy;
pub use crate::report::{CounterReport, KeyRate, KeyReport, NodeReport, PenaltyReport};
pub use crate::request::Request;
pub use crate::reservation::Reservation;
