//! Rules from the rules service.
//!
//! [`client`] calls the service. [`follow`] polls it, applies its updates to a [`replica`], and keeps
//! a [`copy`] on disk to start from while the service is down. The [`reporter`] tells the service of
//! the traffic. [`apply`] sends the service a new rules file.

mod apply;
mod client;
mod copy;
mod follow;
mod replica;
mod reporter;

pub use self::apply::DryRun;
pub use self::client::{ServiceClient, ServiceError};
pub use self::follow::FollowedRules;
pub use self::reporter::{GatewayName, Reporter};
