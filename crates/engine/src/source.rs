//! Where rules come from: a text, a file that is watched, or the rules service.

mod file;
mod live;
#[cfg(feature = "service")]
mod service;
mod watch;

pub use self::file::{LoadError, load_rules, watch_rules};
pub use self::live::Live;
#[cfg(feature = "service")]
pub use self::service::{ServiceClient, ServiceError};
pub use self::watch::{Watched, watch};
