//! The rules file, and which limits it puts on a request.
//!
//! [`RuleSet::parse`] checks a file and compiles it once. [`RuleSet::plan`] then turns a
//! [`RequestInfo`] into store keys and limits, at a cost that does not grow with the number of
//! rules or clients. Nothing here does I/O.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-gateway`.

mod access;
mod bearer;
mod blocks;
mod body;
mod bytes;
mod claims;
mod client_id;
mod client_info;
mod client_limits;
mod client_map;
mod client_name;
mod client_plan;
mod client_table;
mod clients_in_request;
mod compile;
mod condition;
mod cors;
mod cost;
mod denial_body;
mod error;
mod explain;
mod feed;
mod glob;
mod hashed_id;
mod header_suffix;
mod host;
mod identity;
mod inputs;
mod json_pointer;
mod jwt;
mod key;
mod limit_list;
mod methods;
mod name;
mod networks;
mod path;
mod pattern;
mod plan;
mod planner;
mod plural;
mod proxies;
pub mod report;
mod request;
mod request_client;
mod routes;
mod rule;
mod ruleset;
mod source;
mod steps;
mod subject;
mod subject_identities;
mod terms;
mod terms_record;
mod typed_ids;
mod unusable_id;
mod values;

pub use crate::blocks::{AllExempt, BlockEnd, BlockTarget};
pub use crate::claims::Claims;
pub use crate::client_id::ClientId;
pub use crate::client_info::ClientInfo;
pub use crate::client_plan::{ClientPlan, ClientRule, Counted, TierSource};
pub use crate::client_table::TierAssignment;
pub use crate::compile::{MAX_FILE_BYTES, check_billing_start, parse_until};
pub use crate::cors::CorsAccess;
pub use crate::cost::{CostSource, JsonPath, MAX_JSON_PATH_BYTES, parse_cost};
pub use crate::denial_body::{DenialBody, DenialValues};
pub use crate::error::{AssignmentError, InvalidName, PlanError, RulesError, UnknownPolicy};
pub use crate::explain::Explanation;
pub use crate::feed::{ChangeId, ClientChanges, FeedFormat, PublishedRules, Update};
pub use crate::header_suffix::LimitHeaderNames;
pub use crate::inputs::{InputPlace, InputPurpose, RuleInput};
pub use crate::jwt::{JwtSettings, KeySource, TokenError, TokenVerifier};
pub use crate::key::StoreKey;
pub use crate::plan::{Part, Plan, Step};
pub use crate::plural::plural;
pub use crate::request::{Caller, RequestInfo, parse_target};
pub use crate::request_client::RequestClient;
pub use crate::rule::{OnFailure, Rule};
pub use crate::ruleset::{RuleSet, Visibility};
pub use crate::subject::{Subject, SubjectKind};
pub use crate::terms_record::{OverrideRecord, TermsRecord};
pub use crate::unusable_id::UnusableId;
