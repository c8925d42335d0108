//! `/v1/clients`.

use axum::body::Body;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tollgate_rules::TierAssignment;

use super::{State, blocking, json, read_body, read_json};
use crate::db::clients;
use crate::import;
use crate::problem::{Outcome, Problem};
use crate::service::no_entry;

const MAX_IMPORT_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Deal {
    tier: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    account: Option<String>,
}

fn deal(TierAssignment { tier, account }: TierAssignment) -> Response {
    json(Deal { tier, account })
}

pub(super) async fn get(control: State, Path(id): Path<String>) -> Outcome<Response> {
    let digest = control.current().rules.client_id(&id);
    blocking(&control, move |control| {
        clients::get(&control.reader()?, digest)?
            .map(deal)
            .ok_or_else(no_entry)
    })
    .await
}

pub(super) async fn put(control: State, Path(id): Path<String>, body: Body) -> Outcome<Response> {
    let Deal { tier, account } = read_json(body).await?;
    blocking(&control, move |control| {
        let mut written = Response::default();
        control.set_clients(|rules| {
            let entry =
                import::entry(rules, &id, &tier, account.as_deref()).map_err(Problem::invalid)?;
            written = deal(entry.member.clone());
            Ok(vec![entry])
        })?;
        Ok(written)
    })
    .await
}

pub(super) async fn delete(control: State, Path(id): Path<String>) -> Outcome<StatusCode> {
    blocking(&control, move |control| {
        control.remove_client(&id).map(|()| StatusCode::NO_CONTENT)
    })
    .await
}

pub(super) async fn import(control: State, body: Body) -> Outcome<Response> {
    let _turn = control.imports.acquire().await;
    let body = read_body(body, MAX_IMPORT_BYTES).await?;
    blocking(&control, move |control| {
        let (text, mut imported) = (import::decode(&body)?, 0);
        let changed = control.set_clients(|rules| {
            import::read(&text, rules).inspect(|entries| imported = entries.len())
        })?;
        Ok(json(
            serde_json::json!({ "imported": imported, "changed": changed }),
        ))
    })
    .await
}
