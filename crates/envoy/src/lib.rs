//! Envoy's rate limit service, version 3, with the YAML files of envoyproxy/ratelimit.
//!
//! A call's descriptors are matched against the configuration, and become a plan. The engine decides
//! the plan, and its verdict becomes the response.
//!
//! This crate is a part of Tollgate's implementation. Run it as `tollgate envoy`.

mod config;
mod folder;
mod grpc;
mod metadata;
mod plan;
mod proto;
mod response;
mod service;
mod yaml;

pub use crate::folder::ConfigError;
pub use crate::grpc::serve;
pub use crate::service::{Envoy, Settings};
