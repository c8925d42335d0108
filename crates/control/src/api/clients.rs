//! `/v1/clients`: reads, writes and imports the clients' tiers.

use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tollgate_rules::TierAssignment;

use super::body::{json_response, read_body, read_json};
use super::state::{ControlState, run_blocking};
use crate::db::clients;
use crate::problem::Problem;
use crate::service::client_not_found;
use crate::text;

const MAX_IMPORT_BYTES: usize = 256 << 20;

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

pub(super) async fn import(control: ControlState, body: Body) -> Result<Response, Problem> {
    let permit = control.import_permits.clone().acquire_owned().await;
    let bytes = read_body(body, MAX_IMPORT_BYTES).await?;
    let summary = run_blocking(&control, move |control| {
        // The permit stays with the file, since this work goes on if the caller disconnects.
        let _permit = permit;
        control.import_clients(&text::decode(&bytes)?)
    })
    .await?;
    Ok(json_response(summary))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use axum::extract::State;
    use futures_util::FutureExt;

    use super::*;
    use crate::service::Control;
    use crate::tokens::Tokens;

    #[test]
    fn an_import_keeps_its_permit_when_its_caller_disconnects() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tollgate.db");
        let control = Control::open(
            &path,
            Tokens::new(tollgate_net::Secrets::fixed("admin"), None),
            None,
        )
        .unwrap();
        let all_permits = control.import_permits.available_permits();

        // The only blocking thread is kept busy, so the import waits with its file in memory.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .max_blocking_threads(1)
            .build()
            .unwrap();
        let _context = runtime.enter();
        let (unblock, blocked) = mpsc::channel::<()>();
        runtime.spawn_blocking(move || blocked.recv());

        // The server drops a handler's future when the caller disconnects.
        let handler = import(State(control.clone()), Body::from("k,default"));
        assert!(handler.now_or_never().is_none());
        assert_eq!(control.import_permits.available_permits(), all_permits - 1);

        drop(unblock);
        let after_the_import = runtime.spawn_blocking(|| {});
        runtime.block_on(after_the_import).unwrap();
        assert_eq!(control.import_permits.available_permits(), all_permits);
    }
}
