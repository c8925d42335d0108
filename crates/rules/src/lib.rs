//! The rules file, and which limits it puts on a request.
//!
//! [`RuleSet::parse`] checks a file and compiles it once. [`RuleSet::plan`] then turns the [`Facts`]
//! of a request into store keys and limits, at a cost that does not grow with the number of rules or
//! clients. Nothing here does I/O.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-gateway`.

mod address;
mod compile;
mod error;
mod facts;
mod file;
mod identity;
mod key;
mod path;
mod pattern;
mod plan;
mod routes;
mod rule;
mod ruleset;
mod who;

pub use crate::error::{PlanError, RulesError};
pub use crate::facts::{Caller, Facts};
pub use crate::plan::{Part, Plan, Step};
pub use crate::rule::{OnFailure, Rule};
pub use crate::ruleset::RuleSet;

/// The largest rules file.
pub const MAX_FILE_BYTES: usize = 128 << 20;
