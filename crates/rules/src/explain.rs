//! Describes a request's plan, for `tollgate rules explain`.

use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;

use http::header::AUTHORIZATION;
use serde::Serialize;

use crate::client_info::first_path;
use crate::error::PlanError;
use crate::identity::{Client, IdentityResolver};
use crate::path::Path;
use crate::plan::Step;
use crate::request::RequestInfo;
use crate::rule::Rule;
use crate::ruleset::RuleSet;
use crate::values::normalize_credentials;

/// Who a request is from, and what it would be counted under. It is shown as text, or as JSON.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Explanation {
    address: Option<IpAddr>,
    client: Option<String>,
    tier: String,
    /// Why its bearer token has no claims.
    token_error: Option<String>,
    exempt: bool,
    refusal: Option<Refusal>,
    /// The rules that match, and do not limit this client.
    unlimited: Vec<UnlimitedRule>,
    keys: Vec<CountedKey>,
}

/// An answer that needs no call to the store.
#[derive(Debug, PartialEq, Eq, Serialize)]
struct Refusal {
    status: u16,
    reason: String,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
struct UnlimitedRule {
    name: String,
    #[serde(rename = "override")]
    is_override: bool,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
struct CountedKey {
    key: String,
    rules: Vec<CountedRule>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
struct CountedRule {
    name: String,
    shadow: bool,
    /// Whether the limits are the client's own, and not its tier's.
    #[serde(rename = "override")]
    is_override: bool,
    limits: Vec<String>,
    cost: u64,
}

impl RuleSet {
    /// Who a request is from, the rules that it matches, and the keys that it would be counted
    /// under.
    pub fn explain(&self, request: &RequestInfo) -> Result<Explanation, PlanError> {
        let (steps, refusal) = match self.plan(request) {
            Ok(plan) => (plan.steps, None),
            Err(error) => (Vec::new(), Some(Refusal::of(error)?)),
        };
        let exempt = refusal.is_none() && (self.is_exempt(request) || self.is_preflight(request));

        let path = Path::new(request.path())?;
        let readings = path.readings();
        let matches = self.matching_rules(request, &readings);
        let mut resolver = IdentityResolver::new(self, request);
        let client = resolver.client(first_path(&matches));

        let mut unlimited = Vec::new();
        for (rule, path) in matches {
            if exempt || refusal.is_some() || resolver.meets_conditions(rule, path) != Ok(true) {
                continue;
            }
            let limits = self.client_limits(rule, client.tier, client.entry, || request.now());
            if limits.is_empty() {
                unlimited.push(UnlimitedRule {
                    name: rule.name.clone(),
                    is_override: self.has_override(rule, &client, request),
                });
            }
        }
        let describe = |step| self.describe_step(step, &client, request);
        Ok(Explanation {
            keys: steps.iter().map(describe).collect(),
            address: resolver.address(),
            tier: client.tier.to_owned(),
            client: client.identity.ok(),
            token_error: self.token_error(request),
            exempt,
            refusal,
            unlimited,
        })
    }

    fn describe_step(&self, step: &Step, client: &Client, request: &RequestInfo) -> CountedKey {
        let mut rules = Vec::new();
        for part in &step.parts {
            rules.push(CountedRule {
                name: part.rule.name.clone(),
                shadow: part.rule.shadow,
                is_override: self.has_override(&part.rule, client, request),
                limits: part.limits.iter().map(ToString::to_string).collect(),
                cost: part.cost,
            });
        }
        let key = step.key.to_string();
        CountedKey { key, rules }
    }

    fn has_override(&self, rule: &Rule, client: &Client, request: &RequestInfo) -> bool {
        let Some(id) = client.entry.id else {
            return false;
        };
        let limits = self.terms.override_of(id, rule, || request.now());
        limits.is_some()
    }

    fn token_error(&self, request: &RequestInfo) -> Option<String> {
        let credentials = request.headers.get(AUTHORIZATION)?;
        let token = normalize_credentials(credentials.as_bytes().trim_ascii());
        let error = self.verify_token(&token, request.now())?.err()?;
        Some(error.to_string())
    }
}

impl Refusal {
    /// It gives the error back if it leaves nothing to explain.
    fn of(error: PlanError) -> Result<Refusal, PlanError> {
        let reason = match error {
            PlanError::UnknownAddress | PlanError::LongPath => return Err(error),
            PlanError::Forbidden => "it matches a [[deny]] entry".to_owned(),
            PlanError::Blocked { .. }
            | PlanError::LargeBody { .. }
            | PlanError::EncodedBody
            | PlanError::AmbiguousBody => error.to_string(),
        };
        let status = error.status().as_u16();
        Ok(Refusal { status, reason })
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.address {
            Some(address) => writeln!(f, "address  {address}")?,
            None => writeln!(f, "address  unknown")?,
        }
        if let Some(error) = &self.token_error {
            writeln!(f, "token    ignored: {error}")?;
        }
        let client = self.client.as_deref().unwrap_or("unknown");
        writeln!(f, "client   {client}\ntier     {}", self.tier)?;
        for rule in &self.unlimited {
            let whom = if rule.is_override { "client" } else { "tier" };
            writeln!(f, "rule     {}: unlimited for this {whom}", rule.name)?;
        }
        if let Some(Refusal { status, reason }) = &self.refusal {
            writeln!(f, "\nThis request is refused with {status}: {reason}.")?;
        } else if self.exempt {
            writeln!(f, "\nThis request is exempt.")?;
        } else if self.keys.is_empty() {
            writeln!(f, "\nNo rule limits this request.")?;
        }
        for key in &self.keys {
            writeln!(f, "\nkey      {}", key.key)?;
            for rule in &key.rules {
                writeln!(f, "rule     {rule}")?;
            }
        }
        Ok(())
    }
}

impl Display for CountedRule {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name)?;
        if self.shadow {
            write!(f, " (shadow)")?;
        }
        if self.is_override {
            write!(f, " (override)")?;
        }
        write!(f, ": {}; cost {}", self.limits.join(", "), self.cost)
    }
}
