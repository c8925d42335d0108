//! `/v1/clients/{id}/overrides/{rule}`.

use axum::body::Body;
use axum::response::Response;

use super::body::read_json;
use super::client_replies::{removed, saved};
use super::state::{ControlState, run_blocking};
use crate::problem::Problem;
use crate::writes::one_client::ClientWrite;

pub(super) async fn put(
    control: ControlState,
    write: ClientWrite,
    rule: String,
    body: Body,
) -> Result<Response, Problem> {
    let new = read_json(body).await?;
    let (own, written) = run_blocking(&control, move |control| {
        control.put_override(&write, &rule, new)
    })
    .await?;
    Ok(saved(&control, own, written))
}

pub(super) async fn delete(
    control: ControlState,
    write: ClientWrite,
    rule: String,
) -> Result<Response, Problem> {
    let written = run_blocking(&control, move |control| {
        control.remove_override(&write, &rule)
    })
    .await?;
    Ok(removed(&written))
}
