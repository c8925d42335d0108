//! The rules file, and which limits it puts on a request.
//!
//! [`RuleSet::parse`] checks a file and compiles it once. [`RuleSet::plan`] then turns the [`RequestInfo`]
//! of a request into store keys and limits, at a cost that does not grow with the number of rules or
//! clients. Nothing here does I/O.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-gateway`.

mod address;
mod clients;
mod compile;
mod error;
mod explain;
mod facts;
mod feed;
mod file;
mod identity;
mod key;
mod needs;
mod path;
mod pattern;
mod plan;
mod planner;
mod roster;
mod routes;
mod rule;
mod ruleset;
mod who;

pub use crate::clients::Profile;
pub use crate::error::{PlanError, RulesError};
pub use crate::facts::{Caller, RequestInfo};
pub use crate::feed::{ChangeId, Edition, Entries, Update};
pub use crate::key::StoreKey;
pub use crate::needs::Need;
pub use crate::plan::{Part, Plan, Step};
pub use crate::roster::{ClientId, TierAssignment};
pub use crate::rule::{OnFailure, Rule};
pub use crate::ruleset::{RuleSet, Visibility};

/// The largest rules file.
pub const MAX_FILE_BYTES: usize = 128 << 20;
