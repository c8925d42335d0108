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
//! [`Rules`] come from a text, from a file that is watched, or from the rules service.
//!
//! Three features are on by default: `tls` is for `rediss://` nodes, `service` for the rules service,
//! and `jwt` for rules that read the claims of bearer tokens.

mod body;
mod layer;
mod request_body;
mod rules;
#[cfg(feature = "service")]
mod rules_service;
mod service;

pub use tollgate_client::Limiter;
pub use tollgate_engine::source::LoadError;
#[cfg(feature = "service")]
pub use tollgate_engine::source::ServiceError;
pub use tollgate_rules::{Caller, RulesError};

pub use crate::body::ResponseBody;
pub use crate::layer::RateLimitLayer;
pub use crate::rules::Rules;
#[cfg(feature = "service")]
pub use crate::rules_service::RulesService;
pub use crate::service::RateLimit;
