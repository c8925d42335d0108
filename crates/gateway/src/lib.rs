//! Rate limiting for HTTP services, by a rules file: a [tower layer](RateLimitLayer) for axum 0.8,
//! hyper and tonic.
//!
//! ```
//! use axum::{Router, routing::get};
//! use tollgate_gateway::{Limiter, RateLimitLayer, Rules};
//!
//! let rules = Rules::parse(r#"rules = [{ name = "api", limits = ["100/min"] }]"#)?;
//! let app: Router = Router::new().route("/", get("hello")).layer(RateLimitLayer::new(rules, Limiter::in_process()));
//! // Serve it with `into_make_service_with_connect_info::<SocketAddr>()`, so that addresses are known.
//! # Ok::<(), tollgate_gateway::RulesError>(())
//! ```
//!
//! The `tls` feature, which is on by default, is for `rediss://` nodes.
//!
//! The layer, and the reverse proxy and forward-auth server of the `tollgate` command, are all thin
//! shells round one decision function.

mod body;
mod calls;
#[cfg(feature = "envoy")]
#[doc(hidden)]
pub mod envoy;
mod gate;
mod layer;
mod pass;
mod reload;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod replay;
mod response;
mod rules;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod server;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod service;
mod telemetry;
mod verdict;

pub use tollgate_client::Limiter;
pub use tollgate_rules::{Caller, RulesError};

pub use crate::body::ResponseBody;
pub use crate::layer::{RateLimit, RateLimitLayer};
pub use crate::reload::LoadError;
pub use crate::rules::Rules;
