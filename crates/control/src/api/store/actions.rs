//! Resets, bans and unbans a client or a key.

use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use futures_util::future::try_join_all;
use tollgate_client::Limiter;
use tollgate_core::parse_spoken_duration_ms;

use super::subject::{ClientInfo, Subject};
use crate::api::body::read_json;
use crate::api::state::ControlState;
use crate::problem::Problem;

pub(crate) async fn reset(control: ControlState, body: Body) -> Result<StatusCode, Problem> {
    let store = require_store(&control)?;
    let keys = keys_to_change(&control, read_json(body).await?).await?;
    try_join_all(keys.into_iter().map(|key| store.reset(key))).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(crate) async fn ban(control: ControlState, body: Body) -> Result<StatusCode, Problem> {
    let subject: Subject = read_json(body).await?;
    let duration = ban_duration(&subject)?;
    let store = require_store(&control)?;
    let keys = keys_to_change(&control, subject).await?;
    try_join_all(keys.into_iter().map(|key| store.ban(key, duration))).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(crate) async fn unban(control: ControlState, body: Body) -> Result<StatusCode, Problem> {
    let store = require_store(&control)?;
    let keys = keys_to_change(&control, read_json(body).await?).await?;
    try_join_all(keys.into_iter().map(|key| store.unban(key))).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn require_store(control: &ControlState) -> Result<&Limiter, Problem> {
    let store = control.store.as_ref();
    store.ok_or_else(|| Problem::not_found("the service was started without --store"))
}

fn ban_duration(subject: &Subject) -> Result<Duration, Problem> {
    let text = subject.ban_duration.as_deref();
    let Some(millis) = text.and_then(parse_spoken_duration_ms) else {
        let detail = "`for` must be a duration, such as 15m or 1h";
        return Err(Problem::bad_request(detail));
    };
    Ok(Duration::from_millis(millis))
}

/// A change that could have no effect is refused, so that it is not reported as done.
async fn keys_to_change(control: &ControlState, subject: Subject) -> Result<Vec<Vec<u8>>, Problem> {
    let is_ban = subject.ban_duration.is_some();
    let resolved = subject.resolve(control).await?;
    if is_ban && let Some(client) = &resolved.client {
        check_bannable(client)?;
    }
    if resolved.keys.is_empty() {
        let detail = "no rule counts this client on a key of its own";
        return Err(Problem::conflict(detail));
    }
    Ok(resolved.keys)
}

fn check_bannable(client: &ClientInfo) -> Result<(), Problem> {
    if client.counted_by_address {
        let detail = "this client is not listed, so it counts by its address: ban that";
        return Err(Problem::conflict(detail));
    }
    if client.unlimited {
        let detail = "this client's tier is unlimited, so a ban would never be checked";
        return Err(Problem::conflict(detail));
    }
    Ok(())
}
