//! The replies about one client. Each has the client's ETag.

use axum::http::StatusCode;
use axum::http::header::ETAG;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use super::body::json_response;
use crate::client_state::ClientState;
use crate::gateways::Gateway;
use crate::service::Control;
use crate::writes::one_client::Written;

/// A warning names this many gateways at most.
const MAX_NAMED_GATEWAYS: usize = 5;

#[derive(Serialize)]
struct WithWarnings<T> {
    #[serde(flatten)]
    value: T,
    warnings: Vec<String>,
}

pub(super) fn with_etag(state: &ClientState, reply: impl IntoResponse) -> Response {
    ([(ETAG, state.etag())], reply).into_response()
}

/// For an override or a block that was written.
pub(super) fn saved(control: &Control, value: impl Serialize, written: Written) -> Response {
    let mut warnings = written.warnings;
    warnings.extend(old_gateways_warning(control));
    warnings.extend(database_warning(control));
    with_etag(
        &written.state,
        json_response(WithWarnings { value, warnings }),
    )
}

pub(super) fn removed(written: &Written) -> Response {
    with_etag(&written.state, StatusCode::NO_CONTENT)
}

/// Names the running gateways that apply no block or override.
pub(super) fn old_gateways_warning(control: &Control) -> Option<String> {
    let list = list_gateways(control, |gateway| !gateway.applies_blocks())?;
    Some(format!(
        "Gateways of the first release cannot apply a block or an override. Upgrade {list}."
    ))
}

/// Why gateways may treat any client otherwise than this database says.
pub(super) fn database_warning(control: &Control) -> Option<String> {
    if !control.active_rules().is_saved() {
        return Some("Gateways get nothing from this service until it has rules.".to_owned());
    }
    let list = list_gateways(control, Gateway::keeps_clients)?;
    Some(format!(
        "An earlier database's plans, overrides and blocks also apply at {list}, until a client has \
         a plan here."
    ))
}

fn list_gateways(control: &Control, condition: impl Fn(&Gateway) -> bool) -> Option<String> {
    let names = control.gateways.names_where(condition);
    if names.is_empty() {
        return None;
    }
    let (named, others) = names.split_at(names.len().min(MAX_NAMED_GATEWAYS));
    let mut list = named.join(", ");
    if !others.is_empty() {
        list += &format!(" and {} more", others.len());
    }
    Some(list)
}
