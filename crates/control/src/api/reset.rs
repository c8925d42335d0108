//! `/v1/clients/{id}/reset`: removes a client's counters, and lifts the bans on their keys.

use std::collections::BTreeSet;

use axum::body::Body;
use axum::response::Response;
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};
use tollgate_client::{Error, Limiter};

use super::body::{json_response, read_optional_json};
use super::nodes::{load_plan, nodes_failed, require_store};
use super::state::{ControlState, run_blocking};
use super::usage::SkippedRule;
use crate::db::audit::{self, Action};
use crate::problem::Problem;
use crate::writes::one_client::ClientWrite;

#[derive(Default, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = r#"an object such as {"rule": "api"}"#
)]
struct ResetBody {
    /// With none, every rule's counters are removed.
    rule: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
struct ResetCounts {
    /// The keys that had counters.
    reset: u64,
    /// The keys that were banned.
    unbanned: u64,
}

#[derive(Serialize)]
struct ResetReply<'a> {
    #[serde(flatten)]
    counts: ResetCounts,
    not_reset: Vec<SkippedRule<'a>>,
}

pub(super) async fn post(
    control: ControlState,
    write: ClientWrite,
    body: Body,
) -> Result<Response, Problem> {
    let ResetBody { rule } = read_optional_json(body).await?;
    let store = require_store(&control)?;
    let (state, mut plan) = load_plan(&control, &write.id).await?;
    state.check_unchanged(&write.if_match)?;
    if let Some(name) = &rule {
        plan.rules.retain(|own| own.rule.name == *name);
        if plan.rules.is_empty() {
            return Err(Problem::bad_request(
                "`rule` is not the name of a rule in force",
            ));
        }
    }
    let mut keys = BTreeSet::new();
    let mut not_reset = Vec::new();
    for own in &plan.rules {
        match own.counted.cause_of_no_own_key() {
            Some(cause) => not_reset.push(SkippedRule {
                rule: &own.rule.name,
                cause,
            }),
            None => keys.extend(own.counted.keys().iter().map(|key| key.to_string())),
        }
    }
    if keys.is_empty()
        && let Some(SkippedRule { rule, cause }) = not_reset.first()
    {
        return Err(Problem::conflict(format_args!(
            "this id has no counters of its own; in the rule {rule:?}, {cause}"
        )));
    }
    let mut record = audit::Entry::new(Action::Reset).client(state.subject.shown);
    if let Some(name) = &rule {
        record = record.rule(name);
    }
    // The task goes on if the caller disconnects, so that no reset is missing from the audit log.
    let task = tokio::spawn(async move {
        let (counts, result) = reset_keys(&store, &keys, rule.as_deref()).await;
        if result.is_ok() || counts != ResetCounts::default() {
            let record = record.to(counts);
            run_blocking(&control, move |control| {
                control.record(&write.caller, record)
            })
            .await?;
        }
        result.map_err(|error| nodes_failed(&error))?;
        Ok::<_, Problem>(counts)
    });
    let counts = task.await.map_err(Problem::internal)??;
    Ok(json_response(ResetReply { counts, not_reset }))
}

/// One node can be down while the others do their part, so it gives both what was done and any error.
async fn reset_keys(
    store: &Limiter,
    keys: &BTreeSet<String>,
    rule: Option<&str>,
) -> (ResetCounts, Result<(), Error>) {
    let mut counts = ResetCounts::default();
    let mut result = Ok(());
    for outcome in join_all(keys.iter().map(|key| reset_key(store, key, rule))).await {
        match outcome {
            Ok(one) => {
                counts.reset += one.reset;
                counts.unbanned += one.unbanned;
            }
            Err(error) => result = Err(error),
        }
    }
    (counts, result)
}

async fn reset_key(store: &Limiter, key: &str, rule: Option<&str>) -> Result<ResetCounts, Error> {
    let removed = match rule {
        Some(name) => store.reset_named(key, name).await?,
        None => store.reset(key).await?,
    };
    Ok(ResetCounts {
        reset: removed.min(1),
        unbanned: store.unban(key).await?.into(),
    })
}
