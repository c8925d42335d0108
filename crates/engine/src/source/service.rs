//! Rules from the rules service.
//!
//! [`client`] calls the service. [`follow`] polls it, applies its updates to a [`replica`], and keeps
//! a [`copy`] on disk to start from while the service is down.

mod client;
mod copy;
mod follow;
mod replica;

pub use self::client::{DryRun, ServiceClient, ServiceError};
