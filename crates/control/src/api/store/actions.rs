//! Resets, bans and unbans a client or a key. A change that misses what it was meant for is refused,
//! so that it is not reported as done.

use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tollgate_client::{Error, Limiter};
use tollgate_core::parse_spoken_duration_ms;
use tollgate_rules::{ClientRule, Counted, SubjectKind};

use super::subject::{ResolvedClient, ResolvedSubject, Subject};
use crate::api::body::read_json;
use crate::api::nodes::require_store;
use crate::api::state::{ControlState, run_blocking};
use crate::db::audit::{self, Action};
use crate::problem::Problem;
use crate::roles::Caller;

const BY_ADDRESS: &str = "this client is not listed, so it counts by its address";
const NO_OWN_KEY: &str = "no rule counts this client on a key of its own";
const USE_BLOCK: &str = "use PUT /v1/clients/{id}/block";

pub(crate) async fn reset(
    control: ControlState,
    caller: Caller,
    body: Body,
) -> Result<StatusCode, Problem> {
    let store = require_store(&control)?;
    let subject = read_json::<Subject>(body).await?.resolve(&control).await?;
    let removed = try_join_all(subject.keys.iter().map(|key| store.reset(key))).await?;
    let removed: u64 = removed.iter().sum();
    if removed == 0 {
        check_nothing_was_missed(&control, &subject)?;
    }
    record(
        &control,
        caller,
        Action::Reset,
        &subject,
        json!({ "counters": removed }),
    )
    .await
}

pub(crate) async fn ban(
    control: ControlState,
    caller: Caller,
    body: Body,
) -> Result<StatusCode, Problem> {
    let subject: Subject = read_json(body).await?;
    let duration = ban_duration(&subject)?;
    let store = require_store(&control)?;
    let subject = subject.resolve(&control).await?;
    if let Some(client) = &subject.client {
        check_bannable(&control, client)?;
    }
    try_join_all(
        subject
            .keys
            .iter()
            .map(|key| set_ban(&store, key, duration)),
    )
    .await?;
    let ban = json!({ "seconds": duration.as_secs_f64() });
    record(&control, caller, Action::Ban, &subject, ban).await
}

pub(crate) async fn unban(
    control: ControlState,
    caller: Caller,
    body: Body,
) -> Result<StatusCode, Problem> {
    let store = require_store(&control)?;
    let subject = read_json::<Subject>(body).await?.resolve(&control).await?;
    let lifted = try_join_all(subject.keys.iter().map(|key| store.unban(key))).await?;
    let was_banned = lifted.contains(&true);
    if !was_banned {
        if subject
            .client
            .as_ref()
            .is_some_and(|client| client.state.block.is_some())
        {
            let detail =
                "this client is blocked, and not banned: use DELETE /v1/clients/{id}/block";
            return Err(Problem::conflict(detail));
        }
        check_nothing_was_missed(&control, &subject)?;
    }
    record(
        &control,
        caller,
        Action::Unban,
        &subject,
        json!({ "was_banned": was_banned }),
    )
    .await
}

fn ban_duration(subject: &Subject) -> Result<Duration, Problem> {
    let text = subject.ban_duration.as_deref();
    let Some(millis) = text.and_then(parse_spoken_duration_ms) else {
        let detail = "`for` must be a duration, such as 15m or 1h";
        return Err(Problem::bad_request(detail));
    };
    Ok(Duration::from_millis(millis))
}

/// A node never shortens a ban, so a longer one is lifted first.
async fn set_ban(store: &Limiter, key: &[u8], duration: Duration) -> Result<(), Error> {
    if store.ban(key, duration).await? > duration {
        store.unban(key).await?;
        store.ban(key, duration).await?;
    }
    Ok(())
}

fn check_bannable(control: &ControlState, client: &ResolvedClient) -> Result<(), Problem> {
    let ResolvedClient { state, plan } = client;
    check_is_an_id(control, client)?;
    let is_checked = |own: &ClientRule| {
        let may_be_limited = plan.tier_may_vary || !own.limits.is_empty();
        own.counted.cause_of_no_own_key().is_none() && may_be_limited && !own.rule.shadow
    };
    let is_account = matches!(state.subject.kind, SubjectKind::Account(_));
    let cause = if plan.is_counted_by_address {
        format!("{BY_ADDRESS}: ban that")
    } else if is_account {
        format!("a ban cannot name an account: {USE_BLOCK}")
    } else if plan.is_unlimited() {
        format!("this client's tier is unlimited, so a ban would never be checked: {USE_BLOCK}")
    } else if !plan.rules.iter().any(is_checked) {
        format!("{NO_OWN_KEY}: {USE_BLOCK}")
    } else if let Some(own) = rule_with_second_identity(client)
        && !plan.rules.iter().any(ClientRule::bans_every_request)
    {
        let name = &own.rule.name;
        format!(
            "the rule {name:?} counts with a second identity, so a ban would miss it: {USE_BLOCK}"
        )
    } else {
        return Ok(());
    };
    Err(Problem::conflict(cause))
}

/// For a change that found nothing. That is no fault, unless the client may be counted elsewhere.
fn check_nothing_was_missed(
    control: &ControlState,
    subject: &ResolvedSubject,
) -> Result<(), Problem> {
    let Some(client) = &subject.client else {
        return Ok(());
    };
    check_is_an_id(control, client)?;
    if client.plan.is_counted_by_address {
        return Err(Problem::conflict(format_args!("{BY_ADDRESS}: give that")));
    }
    if subject.keys.is_empty() {
        return Err(Problem::conflict(NO_OWN_KEY));
    }
    if let Some(own) = rule_with_second_identity(client) {
        return Err(Problem::conflict(format_args!(
            "its own keys had nothing to change, and the rule {:?} counts with a second identity: \
             give the key that `rules explain` prints",
            own.rule.name
        )));
    }
    Ok(())
}

fn check_is_an_id(control: &ControlState, client: &ResolvedClient) -> Result<(), Problem> {
    if client.state.is_listed {
        return Ok(());
    }
    let rules = &control.active_rules().rules;
    rules
        .check_could_be_name(&client.state.subject)
        .map_err(Problem::conflict)
}

fn rule_with_second_identity(client: &ResolvedClient) -> Option<&ClientRule> {
    client.plan.rules.iter().find(|own| {
        matches!(own.counted, Counted::WithOtherIdentity(_))
            && !own.limits.is_empty()
            && !own.rule.shadow
    })
}

async fn record(
    control: &ControlState,
    caller: Caller,
    action: Action,
    subject: &ResolvedSubject,
    change: Value,
) -> Result<StatusCode, Problem> {
    let shown = match &subject.client {
        Some(client) => client.state.subject.shown.clone(),
        None => String::from_utf8_lossy(&subject.keys[0]).into_owned(),
    };
    let entry = audit::Entry::new(action).client(shown).to(change);
    run_blocking(control, move |control| control.record(&caller, entry)).await?;
    Ok(StatusCode::NO_CONTENT)
}
