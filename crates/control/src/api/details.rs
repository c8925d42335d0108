//! `/v1/clients/{id}/details`: all that the rules and the database say about an id. It needs no node.

use std::collections::BTreeMap;

use axum::response::Response;
use rusqlite::Connection;
use serde::Serialize;
use tollgate_rules::{ClientPlan, RuleSet, SubjectKind, TierSource};

use super::body::json_response;
use super::client_replies::{database_warning, old_gateways_warning, with_etag};
use super::state::{ControlState, run_blocking};
use crate::client_state::{ClientState, EntryView, account_size};
use crate::db::blocks::Block;
use crate::db::overrides::Override;
use crate::problem::Problem;
use crate::time::Time;

#[derive(Serialize)]
struct Details<'a> {
    id: &'a str,
    /// As Traffic and the audit log have it.
    shown_id: &'a str,
    kind: &'static str,
    etag: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    entry: Option<&'a EntryView>,
    tier: &'a str,
    tier_source: TierSource,
    #[serde(skip_serializing_if = "Option::is_none")]
    account: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    account_members: Option<i64>,
    /// The one that applies, which may be its account's or the file's.
    #[serde(skip_serializing_if = "Option::is_none")]
    billing_start: Option<&'a str>,
    overrides: BTreeMap<String, OverrideView>,
    blocks: Vec<BlockView>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct OverrideView {
    #[serde(flatten)]
    own: Override,
    source: &'static str,
}

#[derive(Serialize)]
struct BlockView {
    id: String,
    #[serde(flatten)]
    block: Block,
}

pub(super) async fn get(control: ControlState, id: String) -> Result<Response, Problem> {
    run_blocking(&control, move |control| {
        let rules = &control.active_rules().rules;
        let db = control.open_reader()?;
        let state = ClientState::load(&db, rules, &id)?;
        let plan = state.plan(&db, rules)?;
        let mut details = describe(&db, rules, id.trim(), &state, &plan)?;
        if !details.blocks.is_empty() || !details.overrides.is_empty() {
            details.warnings.extend(old_gateways_warning(control));
        }
        details.warnings.extend(database_warning(control));
        Ok(with_etag(&state, json_response(details)))
    })
    .await
}

fn describe<'a>(
    db: &Connection,
    rules: &RuleSet,
    id: &'a str,
    state: &'a ClientState,
    plan: &'a ClientPlan,
) -> rusqlite::Result<Details<'a>> {
    let account = plan.assignment.account.as_deref();
    let mut blocks = Vec::new();
    for (subject, block) in state.covering_blocks(db, plan)? {
        // Whoever asks by a hashed id is not told the full one.
        let is_own = subject.digest == state.subject.digest;
        let id = if is_own { id.to_owned() } else { subject.id };
        blocks.push(BlockView { id, block });
    }
    Ok(Details {
        id,
        shown_id: &state.subject.shown,
        kind: match state.subject.kind {
            SubjectKind::Client => "client",
            SubjectKind::Address(_) => "address",
            SubjectKind::Network(_) => "network",
            SubjectKind::Account(_) => "account",
        },
        etag: state.etag(),
        entry: state.entry.as_ref(),
        tier: &plan.assignment.tier,
        tier_source: plan.tier_source,
        account,
        account_members: account
            .map(|name| account_size(db, rules, name))
            .transpose()?,
        billing_start: plan.billing_start.as_deref(),
        overrides: overrides_in_force(state, plan),
        warnings: warnings(rules, state, plan, !blocks.is_empty()),
        blocks,
    })
}

/// The service's override of a rule wins over the file's.
fn overrides_in_force(state: &ClientState, plan: &ClientPlan) -> BTreeMap<String, OverrideView> {
    let mut views = BTreeMap::new();
    for record in &plan.file_terms.overrides {
        let own = Override {
            limits: record.limits.clone(),
            until: record.until.map(Time::from),
        };
        if own.until.is_none_or(|until| Time::now() < until) {
            views.insert(
                record.rule.clone(),
                OverrideView {
                    own,
                    source: "file",
                },
            );
        }
    }
    for (rule, own) in state.overrides.clone() {
        views.insert(
            rule,
            OverrideView {
                own,
                source: "service",
            },
        );
    }
    views
}

fn warnings(
    rules: &RuleSet,
    state: &ClientState,
    plan: &ClientPlan,
    is_blocked: bool,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if !state.is_listed
        && let Err(cause) = rules.check_could_be_name(&state.subject)
    {
        warnings.push(format!("No request has this id: {cause}."));
    } else {
        warnings.extend(plan.address_warning().map(str::to_owned));
    }
    let typed = rules.subject(&state.subject.id);
    if state.entry.is_some()
        && matches!(
            typed.kind,
            SubjectKind::Network(_) | SubjectKind::Account(_)
        )
    {
        let text = "This plan is only for a client of this very name. A network's tier goes in the \
                    rules' [networks], and each client of an account has its own.";
        warnings.push(text.to_owned());
    }
    if plan.tier_may_vary {
        warnings.push("A proxy or a token can put its requests in another tier.".to_owned());
    }
    for (rule, own) in state.overrides.clone() {
        if let Err(cause) = rules.check_override(&own.into_record(rule.clone())) {
            warnings.push(format!("Its override of {rule:?} does nothing: {cause}."));
        }
    }
    if is_blocked {
        match rules.check_block(&state.block_subject, state.is_listed) {
            Ok(gaps) => warnings.extend(gaps),
            Err(cause) => warnings.push(format!("Its block does nothing: {cause}.")),
        }
    }
    warnings
}
