//! One rule, compiled.

use std::borrow::Cow;
use std::ops::RangeInclusive;
use std::time::Duration;

use ahash::AHashMap;
use http::HeaderName;
use tollgate_core::{BanPolicy, Limit};

use crate::identity::Source;
use crate::pattern::{Methods, PathPattern};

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
    pub fn parse(text: &str) -> Result<OnFailure, &'static str> {
        let mut policies = [OnFailure::Open, OnFailure::Closed, OnFailure::Local].into_iter();
        policies
            .find(|policy| text.eq_ignore_ascii_case(policy.name()))
            .ok_or("expected open, closed or local")
    }

    /// As the file spells it.
    pub fn name(self) -> &'static str {
        match self {
            OnFailure::Open => "open",
            OnFailure::Closed => "closed",
            OnFailure::Local => "local",
        }
    }
}

/// A cost for some of a rule's requests.
#[derive(Debug)]
pub(crate) struct Price {
    pub(crate) methods: Methods,
    pub(crate) paths: Vec<PathPattern>,
    pub(crate) cost: u64,
}

/// One rule.
#[derive(Debug)]
pub struct Rule {
    /// Its name, which its counters also have.
    pub name: String,
    /// Whether it only counts.
    pub shadow: bool,
    /// Whether it denies a request only if the request's other alternatives do too. Envoy calls this
    /// quota mode, and a rules file has no word for it.
    pub is_alternative: bool,
    /// What its requests get when the store cannot answer.
    pub on_failure: OnFailure,
    /// How often its hits are sent to the store, if it counts in the process.
    pub sync: Option<Duration>,
    /// The response header that gives a request's true cost.
    pub cost_header: Option<HeaderName>,
    pub(crate) refund_on_status: Vec<RangeInclusive<u16>>,
    pub(crate) ban: Option<BanPolicy>,
    pub(crate) max_wait_ms: Option<u64>,
    pub(crate) has_hosts: bool,
    pub(crate) methods: Methods,
    pub(crate) paths: Vec<PathPattern>,
    pub(crate) by: Vec<Source>,
    pub(crate) limits: Vec<Limit>,
    pub(crate) tiers: AHashMap<String, Vec<Limit>>,
    pub(crate) cost: u64,
    pub(crate) prices: Vec<Price>,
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
            cost_header: None,
            refund_on_status: Vec::new(),
            ban: None,
            max_wait_ms: None,
            has_hosts: false,
            methods: Methods::default(),
            paths: Vec::new(),
            by: Vec::new(),
            limits: Vec::new(),
            tiers: AHashMap::new(),
            cost: 1,
            prices: Vec::new(),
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
        self.cost_header.is_some() || !self.refund_on_status.is_empty()
    }

    /// A ban must not block other rules' requests, and a shadow rule must not deny theirs.
    pub(crate) fn has_own_key(&self) -> bool {
        self.shadow || self.ban.is_some()
    }

    /// Its limits for a tier.
    pub fn limits_for(&self, tier: &str) -> &[Limit] {
        self.tiers.get(tier).unwrap_or(&self.limits)
    }

    pub(crate) fn cost_of(&self, method: &[u8], path: &[Cow<[u8]>]) -> u64 {
        let fits = |price: &&Price| {
            price.methods.contain(method) && price.paths.iter().any(|pattern| pattern.matches(path))
        };
        self.prices
            .iter()
            .find(fits)
            .map_or(self.cost, |price| price.cost)
    }
}
