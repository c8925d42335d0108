//! Runs requests through the engine on a manual clock: those of an access log, or of test cases.
//!
//! This crate is a part of Tollgate's implementation. Run it as `tollgate rules replay` or
//! `tollgate rules test`.

mod cases;
mod coverage;
mod log;
mod render;
mod replay;
mod report;
mod simulation;
mod sorter;

pub use crate::cases::{CaseResult, Cases, CasesError, MAX_CASES_BYTES};
pub use crate::log::{Template, TemplateError};
pub use crate::replay::{Replay, ReplayOptions};
pub use crate::report::Report;
