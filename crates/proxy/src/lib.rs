//! The servers of `tollgate gateway`: a reverse proxy, and a forward-auth server.
//!
//! This crate is a part of Tollgate's implementation.

mod backend;
mod check_headers;
mod forward_auth;
mod headers;
mod request_body;
mod reverse_proxy;
mod server;
mod upgrade;
mod upstream;

pub use crate::check_headers::CheckHeaders;
pub use crate::server::Gateway;
pub use crate::upstream::{Upstream, UpstreamError};
