//! The decision path under every front end: from a plan to a verdict.
//!
//! A front end makes a [`Plan`](tollgate_rules::Plan), and gives it to [`Engine::admit`]. The engine
//! calls the store, applies the failure policy, holds the request if a queue asks for that, and
//! counts the result in the metrics. The [`Verdict`] then owns what the request was charged:
//!
//! - If the request is refused, or the verdict is dropped unused, the charges are given back.
//! - [`Verdict::forward`] calls the backend, and settles the charges by its response.
//! - A front end that calls the backend in its own way uses [`Verdict::go_ahead`], then
//!   [`Verdict::respond`] with the response's head, and then a [`ResponseWatch`] with its body.
//! - [`Verdict::commit`] lets the charges stand, for a front end that sees no response.
//!
//! Every call is cancel-safe. Work that must end goes on in the background when its future is dropped.
//!
//! [`source`] keeps the rules current, from a file or from the rules service.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-gateway`.

mod background;
mod cors;
mod costs;
mod decision_log;
mod engine;
mod event;
mod grpc;
mod hold;
#[cfg(feature = "jwt")]
mod jwt;
mod limit_headers;
mod options;
mod pending;
mod recent;
mod recorder;
mod refusal;
mod report;
mod reported_costs;
mod request_body;
mod responder;
mod scan;
mod settlement;
pub mod source;
mod status;
mod steps;
mod store;
mod store_requests;
mod suffixed;
mod taken;
mod telemetry;
mod verdict;
mod watch;
mod watched_body;

pub use crate::decision_log::DecisionLog;
pub use crate::engine::Engine;
pub use crate::options::{Options, Order};
pub use crate::refusal::{Refusal, Unavailable, problem};
pub use crate::report::TrafficCounter;
pub use crate::reported_costs::ReportedCosts;
pub use crate::request_body::{BODY_TIMEOUT, BodyBuffer, BodyError, ReadBody, read_body};
pub use crate::responder::Responder;
pub use crate::status::LimitStatus;
pub use crate::taken::TakenStep;
pub use crate::verdict::Verdict;
pub use crate::watch::ResponseWatch;
pub use crate::watched_body::WatchedBody;
