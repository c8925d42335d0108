//! `/v1/clients/{id}`: reads, writes and removes a client's entry.

use std::collections::BTreeMap;

use axum::body::Body;
use axum::response::Response;
use serde::Serialize;

use super::body::{json_response, read_json};
use super::client_replies::{removed, with_etag};
use super::state::{ControlState, run_blocking};
use crate::client_state::{ClientState, EntryView};
use crate::db::blocks::Block;
use crate::db::overrides::Override;
use crate::problem::Problem;
use crate::roles::{Caller, Permission};
use crate::writes::clients::client_not_found;
use crate::writes::one_client::ClientWrite;

#[derive(Serialize)]
struct ClientView<'a> {
    #[serde(flatten)]
    entry: &'a EntryView,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    overrides: &'a BTreeMap<String, Override>,
    #[serde(skip_serializing_if = "Option::is_none")]
    block: Option<&'a Block>,
}

fn client_response(state: &ClientState) -> Result<Response, Problem> {
    let view = ClientView {
        entry: state.entry.as_ref().ok_or_else(client_not_found)?,
        overrides: &state.overrides,
        block: state.block.as_ref(),
    };
    Ok(with_etag(state, json_response(view)))
}

pub(super) async fn get(
    control: ControlState,
    caller: Caller,
    id: String,
) -> Result<Response, Problem> {
    run_blocking(&control, move |control| {
        let rules = &control.active_rules().rules;
        let mut state = ClientState::load(&control.open_reader()?, rules, &id)?;
        // A gateway's token is not told who blocked a client, or why.
        if caller.require(Permission::Read).is_err() {
            state.block = None;
        }
        client_response(&state)
    })
    .await
}

pub(super) async fn put(
    control: ControlState,
    write: ClientWrite,
    body: Body,
) -> Result<Response, Problem> {
    let new = read_json(body).await?;
    let written = run_blocking(&control, move |control| control.put_client(&write, &new)).await?;
    client_response(&written.state)
}

pub(super) async fn delete(control: ControlState, write: ClientWrite) -> Result<Response, Problem> {
    let written = run_blocking(&control, move |control| control.remove_client(&write)).await?;
    Ok(removed(&written))
}
