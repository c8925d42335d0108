//! `/v1/clients/{id}`: reads and writes a client's entry.

use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tollgate_rules::TierAssignment;

use super::body::{json_response, read_json};
use super::state::{ControlState, run_blocking};
use crate::db::clients;
use crate::problem::Problem;
use crate::writes::clients::client_not_found;

/// A `TierAssignment`, as the API reads and writes it.
#[derive(Serialize, Deserialize)]
// `expecting` is the released wording of the error for a body that is not an object.
#[serde(deny_unknown_fields, expecting = "struct Deal")]
struct AssignmentBody {
    tier: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    account: Option<String>,
}

fn assignment_response(assignment: TierAssignment) -> Response {
    json_response(AssignmentBody {
        tier: assignment.tier,
        account: assignment.account,
    })
}

pub(super) async fn get(
    control: ControlState,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let digest = control.active_rules().rules.client_id(&id);
    let assignment = run_blocking(&control, move |control| {
        clients::get(&control.open_reader()?, digest)?.ok_or_else(client_not_found)
    })
    .await?;
    Ok(assignment_response(assignment))
}

pub(super) async fn put(
    control: ControlState,
    Path(id): Path<String>,
    body: Body,
) -> Result<Response, Problem> {
    let AssignmentBody { tier, account } = read_json(body).await?;
    let assignment = run_blocking(&control, move |control| {
        control.put_client(&id, &tier, account.as_deref())
    })
    .await?;
    Ok(assignment_response(assignment))
}

pub(super) async fn delete(
    control: ControlState,
    Path(id): Path<String>,
) -> Result<StatusCode, Problem> {
    run_blocking(&control, move |control| control.remove_client(&id)).await?;
    Ok(StatusCode::NO_CONTENT)
}
