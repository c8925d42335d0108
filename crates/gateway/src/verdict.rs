//! What the decision function can answer.

use std::sync::Arc;
use std::time::SystemTime;

use tollgate_client::{Decision, Limit};
use tollgate_rules::{PlanError, Rule, Step};

/// How one rule's limit stands, for the headers.
pub(crate) struct Standing {
    pub(crate) rule: Arc<Rule>,
    /// The store key, if it denied.
    #[cfg_attr(not(feature = "server"), expect(dead_code))]
    pub(crate) denied_key: Option<tollgate_rules::StoreKey>,
    pub(crate) limit: Limit,
    pub(crate) decision: Decision,
    pub(crate) at: SystemTime,
    pub(crate) ietf_headers: bool,
}

impl Standing {
    pub(crate) fn new(step: &Step, decision: Decision, ietf_headers: bool) -> Standing {
        let (limit, part) = step
            .limits()
            .nth(decision.which)
            .expect("the client checks the index");
        Standing {
            rule: part.rule.clone(),
            denied_key: (!decision.allowed).then(|| step.key.clone()),
            limit: limit.clone(),
            decision,
            at: SystemTime::now(),
            ietf_headers,
        }
    }
}

/// Why a request does not go through.
pub(crate) enum Refusal {
    Denied(Box<Standing>),
    /// It cannot be decided or held just now.
    Unavailable(&'static str),
    Undecidable(PlanError),
}
