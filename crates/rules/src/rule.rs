//! One rule, compiled.

use std::ops::RangeInclusive;
use std::time::Duration;

use ahash::AHashMap;
use tollgate_core::{Algorithm, BanPolicy};

use crate::condition::Condition;
use crate::cost::CostSource;
use crate::denial_body::DenialBody;
use crate::error::UnknownPolicy;
use crate::header_suffix::LimitHeaderNames;
use crate::limit_list::LimitList;
use crate::methods::Methods;
use crate::path::Segment;
use crate::pattern::PathPattern;
use crate::source::Source;

/// What a request costs unless its rule says otherwise.
pub(crate) const DEFAULT_COST: u64 = 1;

/// What a request gets when the store cannot answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    /// It goes through.
    Open,
    /// It is refused.
    Closed,
    /// It is limited in this process.
    Local,
}

impl OnFailure {
    /// The policy with this name.
    pub fn parse(text: &str) -> Result<OnFailure, UnknownPolicy> {
        for policy in [OnFailure::Open, OnFailure::Closed, OnFailure::Local] {
            if text.eq_ignore_ascii_case(policy.name()) {
                return Ok(policy);
            }
        }
        Err(UnknownPolicy)
    }

    /// The policy's name in a rules file.
    pub fn name(self) -> &'static str {
        match self {
            OnFailure::Open => "open",
            OnFailure::Closed => "closed",
            OnFailure::Local => "local",
        }
    }
}

/// An entry of a rule's `costs`: another cost for some of its requests.
#[derive(Debug)]
pub(crate) struct CostOverride {
    pub(crate) methods: Methods,
    pub(crate) paths: Vec<PathPattern>,
    pub(crate) cost: u64,
}

impl CostOverride {
    fn matches(&self, method: &[u8], path: &[Segment]) -> bool {
        self.methods.matches(method) && self.paths.iter().any(|pattern| pattern.matches(path))
    }
}

/// One rule.
#[derive(Debug)]
pub struct Rule {
    /// Its name, which its counters also have.
    pub name: String,
    /// Whether it only counts, and never denies.
    pub shadow: bool,
    /// Whether it denies a request only if the request's other alternative rules do too. This is
    /// Envoy's quota mode. A rules file cannot set it.
    pub is_alternative: bool,
    /// What its requests get when the store cannot answer.
    pub on_failure: OnFailure,
    /// How often its hits are sent to the store, if it counts in the process.
    pub sync: Option<Duration>,
    /// The body of its denials, if it is not the usual one.
    pub denial_body: Option<DenialBody>,
    /// The headers in which it also reports itself, if it has a `header_suffix`.
    pub own_headers: Option<LimitHeaderNames>,
    /// The values of a response whose sum is its request's true cost. `cost_header` is one.
    pub cost_from: Vec<CostSource>,
    pub(crate) refund_on_status: Vec<RangeInclusive<u16>>,
    pub(crate) ban: Option<BanPolicy>,
    pub(crate) max_wait_ms: Option<u64>,
    /// Its place among the file's rules, from 0.
    pub(crate) index: usize,
    pub(crate) has_hosts: bool,
    pub(crate) methods: Methods,
    pub(crate) paths: Vec<PathPattern>,
    pub(crate) except: Vec<PathPattern>,
    pub(crate) when: Vec<Condition>,
    pub(crate) estimate_from: Option<Source>,
    /// The sources whose values make up the key.
    pub(crate) by: Vec<Source>,
    /// The limits for a tier that is not in `tiers`.
    pub(crate) limits: LimitList,
    pub(crate) tiers: AHashMap<String, LimitList>,
    pub(crate) cost: u64,
    pub(crate) cost_overrides: Vec<CostOverride>,
}

impl Rule {
    /// A rule that matches nothing, for a front end that makes its own plans.
    pub fn new(name: String, on_failure: OnFailure) -> Rule {
        Rule {
            name,
            shadow: false,
            is_alternative: false,
            on_failure,
            sync: None,
            denial_body: None,
            own_headers: None,
            cost_from: Vec::new(),
            refund_on_status: Vec::new(),
            ban: None,
            max_wait_ms: None,
            index: 0,
            has_hosts: false,
            methods: Methods::default(),
            paths: Vec::new(),
            except: Vec::new(),
            when: Vec::new(),
            estimate_from: None,
            by: Vec::new(),
            limits: LimitList::default(),
            tiers: AHashMap::new(),
            cost: DEFAULT_COST,
            cost_overrides: Vec::new(),
        }
    }

    /// Whether a response with this status gives the request's cost back.
    pub fn refunds(&self, status: u16) -> bool {
        self.refund_on_status
            .iter()
            .any(|range| range.contains(&status))
    }

    /// Whether it needs a front end that sees responses.
    pub fn watches_responses(&self) -> bool {
        !self.cost_from.is_empty() || !self.refund_on_status.is_empty()
    }

    /// Whether each request has a cost of its own, which the request or its response states.
    pub fn has_varying_cost(&self) -> bool {
        !self.cost_from.is_empty() || self.estimate_from.is_some()
    }

    /// Whether a response's status or headers can change its request's cost.
    pub fn reads_response_head(&self) -> bool {
        let is_header = |source: &CostSource| matches!(source, CostSource::Header(_));
        !self.refund_on_status.is_empty() || self.cost_from.iter().any(is_header)
    }

    /// Whether a response's body or trailers can change its request's cost.
    pub fn reads_response_body(&self) -> bool {
        let is_header = |source: &CostSource| matches!(source, CostSource::Header(_));
        !self.cost_from.iter().all(is_header)
    }

    pub(crate) fn limit_list_for(&self, tier: &str) -> &LimitList {
        self.tiers.get(tier).unwrap_or(&self.limits)
    }

    /// The rule's name, if it must not share a key with other rules. A ban would block their
    /// requests, and a shadow rule would deny them.
    pub(crate) fn key_scope(&self) -> Option<&str> {
        if self.shadow || self.ban.is_some() {
            Some(&self.name)
        } else {
            None
        }
    }

    pub(crate) fn matches_every_request(&self) -> bool {
        let is_any_path = |path: &PathPattern| path.is_prefix && path.segments.is_empty();
        self.paths.iter().any(is_any_path)
            && self.methods.is_any()
            && !self.has_hosts
            && self.except.is_empty()
            && self.when.is_empty()
    }

    /// The sources in `by`, `when` and `estimate_from`.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        let conditions = self.when.iter().map(|condition| &condition.source);
        self.by.iter().chain(conditions).chain(&self.estimate_from)
    }

    /// Whether it has a concurrent limit in any tier.
    pub(crate) fn has_concurrent_limit(&self) -> bool {
        self.has_algorithm(Algorithm::Concurrent)
    }

    /// Whether it has a leaky limit in any tier.
    pub(crate) fn has_leaky_limit(&self) -> bool {
        self.has_algorithm(Algorithm::Leaky)
    }

    fn has_algorithm(&self, algorithm: Algorithm) -> bool {
        self.limits.has(algorithm) || self.tiers.values().any(|list| list.has(algorithm))
    }

    pub(crate) fn cost_of(&self, method: &[u8], path: &[Segment]) -> u64 {
        for cost_override in &self.cost_overrides {
            if cost_override.matches(method, path) {
                return cost_override.cost;
            }
        }
        self.cost
    }
}
