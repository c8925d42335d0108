//! `/v1/clients/{id}/usage`: how each limit of a client's plan stands.

use std::cmp::Reverse;

use axum::response::Response;
use serde::Serialize;
use tollgate_client::{Decision, Error, Limit, Limiter};
use tollgate_rules::{ClientRule, Counted, SubjectKind};

use super::body::json_response;
use super::nodes::{call_all, load_plan, nodes_failed, require_store};
use super::state::ControlState;
use crate::problem::Problem;
use crate::time::Time;

#[derive(Serialize)]
struct Usage<'a> {
    id: &'a str,
    tier: &'a str,
    limits: Vec<LimitUsage<'a>>,
    not_shown: Vec<SkippedRule<'a>>,
}

#[derive(Serialize)]
struct LimitUsage<'a> {
    rule: &'a str,
    policy: String,
    limit: u64,
    remaining: u64,
    /// Seconds until it is wholly unused.
    reset: u64,
    reset_at: Time,
    overridden: bool,
    shadow: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    shared_by: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    banned_until: Option<Time>,
}

/// A rule whose counters were not reached, and why.
#[derive(Serialize)]
pub(super) struct SkippedRule<'a> {
    pub(super) rule: &'a str,
    pub(super) cause: String,
}

pub(super) async fn get(control: ControlState, id: String) -> Result<Response, Problem> {
    let store = require_store(&control)?;
    let (state, plan) = load_plan(&control, &id).await?;
    let is_account = matches!(state.subject.kind, SubjectKind::Account(_));
    let mut calls = Vec::new();
    let mut not_shown = Vec::new();
    for own in &plan.rules {
        let cause = if is_account {
            Some("each client of an account has its own limits: look one of them up".to_owned())
        } else if own.counted.keys().is_empty() && !own.limits.is_empty() {
            own.counted.cause_of_no_own_key()
        } else {
            None
        };
        match cause {
            Some(cause) => not_shown.push(SkippedRule {
                rule: &own.rule.name,
                cause,
            }),
            None => {
                for limit in &own.limits {
                    calls.push(usage_of(&store, own, limit));
                }
            }
        }
    }
    Ok(json_response(Usage {
        id: id.trim(),
        tier: &plan.assignment.tier,
        limits: call_all(calls)
            .await
            .map_err(|error| nodes_failed(&error))?,
        not_shown,
    }))
}

/// A client that sends its id in several ways has a key for each. The most used one is shown.
async fn usage_of<'a>(
    store: &Limiter,
    own: &'a ClientRule,
    limit: &Limit,
) -> Result<LimitUsage<'a>, Error> {
    let mut decisions: Vec<Decision> = Vec::new();
    for key in own.counted.keys() {
        decisions.push(store.peek(key.as_str(), limit).await?);
    }
    let decision = decisions
        .into_iter()
        .min_by_key(|one| (!one.banned, one.remaining, Reverse(one.reset_after)))
        .expect("the rule has a key");
    let reset_at = Time::now().after(decision.reset_after);
    Ok(LimitUsage {
        rule: &own.rule.name,
        policy: limit.to_string(),
        limit: decision.limit,
        remaining: decision.remaining,
        reset: decision.reset_after.as_millis().div_ceil(1000) as u64,
        reset_at,
        overridden: own.is_overridden,
        shadow: own.rule.shadow,
        shared_by: match own.counted {
            Counted::WithAccount(_) => Some("account"),
            Counted::WithEveryone(_) => Some("everyone"),
            Counted::Alone(_) | Counted::WithOtherIdentity(_) | Counted::Elsewhere(_) => None,
        },
        banned_until: decision.banned.then_some(reset_at),
    })
}
