//! Writes and removes one client's override of one rule.

use serde::Deserialize;
use tollgate_rules::{RuleSet, SubjectKind, parse_until};

use super::one_client::{ClientWrite, Written};
use crate::client_state::ClientState;
use crate::db::audit::{self, Action};
use crate::db::overrides::{self, Override};
use crate::entry::check_id;
use crate::problem::Problem;
use crate::service::Control;
use crate::time::Time;

const MAX_OVERRIDES: i64 = 1_000_000;

/// The body of a `PUT` of an override.
#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"an object such as {"limits": ["5000/min"]}"#
)]
pub(crate) struct NewOverride {
    limits: Vec<String>,
    until: Option<String>,
}

impl NewOverride {
    fn check(self) -> Result<Override, Problem> {
        let mut until = None;
        if let Some(text) = &self.until {
            let time = parse_until(text)
                .map_err(|cause| Problem::bad_request(format_args!("until: {cause}")))?;
            until = Some(Time::from(time));
        }
        if until.is_some_and(|until| until <= Time::now()) {
            return Err(Problem::bad_request("until: this time has passed"));
        }
        let limits = self.limits.iter().map(|text| text.trim().to_owned());
        Ok(Override {
            limits: limits.collect(),
            until,
        })
    }
}

impl Control {
    pub(crate) fn put_override(
        &self,
        request: &ClientWrite,
        rule: &str,
        new: NewOverride,
    ) -> Result<(Override, Written), Problem> {
        check_id(&request.id).map_err(Problem::bad_request)?;
        let own = new.check()?;
        let written = self.write_client(request, |db, change, rules, old| {
            let record = own.clone().into_record(rule.to_owned());
            let forward_auth_fault = rules
                .check_override(&record)
                .map_err(Problem::bad_request)?;
            check_can_have_overrides(rules, &old)?;
            let plan = old.plan(db, rules)?;
            if plan.is_counted_by_address {
                let detail = "this client is not listed, so it counts by its address and an \
                              override would not apply: give it a tier first";
                return Err(Problem::conflict(detail));
            }
            overrides::put(db, change, &old.subject, rule, &own)?;
            if overrides::TABLE.count(db)? > MAX_OVERRIDES {
                let detail = format!("there may be {MAX_OVERRIDES} overrides at most");
                return Err(Problem::conflict(detail));
            }
            let record = audit_entry(&old, rule).to(&own);
            audit::record(db, &request.caller, record)?;
            let mut warnings = Vec::new();
            warnings.extend(plan.address_warning().map(str::to_owned));
            if forward_auth_fault.is_some() {
                warnings.push(
                    "Forward-auth cannot apply `concurrent`. With no other limit here, it keeps the \
                     tier's limits."
                        .into(),
                );
            }
            Ok(warnings)
        })?;
        tracing::info!("an override was written");
        Ok((own, written))
    }

    pub(crate) fn remove_override(
        &self,
        request: &ClientWrite,
        rule: &str,
    ) -> Result<Written, Problem> {
        let written = self.write_client(request, |db, change, rules, old| {
            if !old.overrides.contains_key(rule) {
                let file_terms = old.plan(db, rules)?.file_terms;
                if file_terms.overrides.iter().any(|own| own.rule == rule) {
                    let detail = "this override is in the rules file: remove it there";
                    return Err(Problem::not_found(detail));
                }
                return Err(Problem::not_found(
                    "this client has no override for that rule",
                ));
            }
            overrides::remove(db, change, old.subject.digest, rule)?;
            audit::record(db, &request.caller, audit_entry(&old, rule))?;
            Ok(Vec::new())
        })?;
        tracing::info!("an override was removed");
        Ok(written)
    }
}

fn check_can_have_overrides(rules: &RuleSet, state: &ClientState) -> Result<(), Problem> {
    match state.subject.kind {
        SubjectKind::Client if !state.is_listed => rules
            .check_could_be_name(&state.subject)
            .map_err(Problem::bad_request),
        SubjectKind::Client | SubjectKind::Address(_) => Ok(()),
        SubjectKind::Network(_) | SubjectKind::Account(_) => Err(Problem::bad_request(
            "an override is for one client or one address, and not for an account or a network",
        )),
    }
}

fn audit_entry(old: &ClientState, rule: &str) -> audit::Entry {
    audit::Entry::new(Action::Override)
        .client(&old.subject.shown)
        .rule(rule)
        .from(old.overrides.get(rule))
}
