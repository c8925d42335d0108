//! Where rules come from: a text, a file that is watched, or the rules service.

mod file;
mod keys;
#[cfg(feature = "service")]
mod service;
mod text;

pub use tollgate_net::{Live, Secrets};

pub use self::file::{LoadError, load_rules, load_rules_and_keys, watch_rules};
#[cfg(feature = "service")]
pub use self::service::{
    DryRun, FollowedRules, GatewayName, Reporter, ServiceClient, ServiceError,
};
pub use self::text::{parse_rules, replace_rules};
pub use crate::telemetry::{rules_loaded, rules_refused, rules_reloaded};
