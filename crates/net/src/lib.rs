//! The plumbing that several crates need: listening, TLS, dialling a node, an HTTP client and
//! server, `application/problem+json`, the users file, and files that are reloaded.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-client`.

mod credentials;
mod dial;
mod endpoint;
#[cfg(feature = "http-client")]
pub mod http_client;
#[cfg(feature = "http-server")]
pub mod http_server;
mod join_buffer;
mod listen;
mod live;
#[cfg(feature = "problem")]
mod problem;
pub mod reload;
mod secrets;
mod slot_map;
mod stream;
mod swap;
mod throttle;
#[cfg(feature = "tls")]
pub mod tls;
mod tls_error;
#[cfg(feature = "users")]
pub mod users;
mod writer;

pub use crate::credentials::{CredentialFiles, CredentialsError};
pub use crate::dial::{DialError, Dialer, NodeConnection, NodeError, take_reply};
pub use crate::endpoint::{DEFAULT_PORT, Endpoint, UrlError, split_address};
pub use crate::join_buffer::JoinBuffer;
pub use crate::listen::{accept, bind};
pub use crate::live::{Live, Publisher};
#[cfg(feature = "problem")]
pub use crate::problem::Problem;
pub use crate::secrets::{MAX_SECRET_BYTES, SecretFileError, Secrets, check_token};
pub use crate::slot_map::SlotMap;
pub use crate::stream::{Connector, ReadProbe, Stream};
pub use crate::swap::Swap;
pub use crate::throttle::LogThrottle;
pub use crate::tls_error::TlsError;
pub use crate::writer::StepWriter;
