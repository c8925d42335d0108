//! `/v1/clients/{id}/block`.

use axum::body::Body;
use axum::response::Response;

use super::body::read_optional_json;
use super::client_replies::{removed, saved};
use super::state::{ControlState, run_blocking};
use crate::problem::Problem;
use crate::writes::one_client::ClientWrite;

pub(super) async fn put(
    control: ControlState,
    write: ClientWrite,
    body: Body,
) -> Result<Response, Problem> {
    let new = read_optional_json(body).await?;
    let (block, written) =
        run_blocking(&control, move |control| control.put_block(&write, &new)).await?;
    Ok(saved(&control, block, written))
}

pub(super) async fn delete(control: ControlState, write: ClientWrite) -> Result<Response, Problem> {
    let written = run_blocking(&control, move |control| control.remove_block(&write)).await?;
    Ok(removed(&written))
}
