//! What the routes that call the nodes about one client have in common.

use axum::http::StatusCode;
use futures_util::{StreamExt, TryStreamExt, stream};
use tollgate_client::{Error, Limiter};
use tollgate_rules::ClientPlan;

use super::state::{ControlState, run_blocking};
use crate::client_state::ClientState;
use crate::problem::Problem;

/// A file may have thousands of rules.
const MAX_CALLS_AT_ONCE: usize = 64;

/// It has no failure policy, which would make an outage look like unused limits.
pub(super) fn require_store(control: &ControlState) -> Result<Limiter, Problem> {
    match &control.store {
        Some(store) => Ok(store.without_fallback()),
        None => Err(Problem::not_found(
            "the service was started without --store",
        )),
    }
}

pub(super) async fn load_plan(
    control: &ControlState,
    id: &str,
) -> Result<(ClientState, ClientPlan), Problem> {
    let id = id.to_owned();
    run_blocking(control, move |control| {
        let rules = &control.active_rules().rules;
        let db = control.open_reader()?;
        let state = ClientState::load(&db, rules, &id)?;
        let plan = state.plan(&db, rules)?;
        Ok((state, plan))
    })
    .await
}

/// The results in order, or the first error.
pub(super) async fn call_all<T>(
    calls: Vec<impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    stream::iter(calls)
        .buffered(MAX_CALLS_AT_ONCE)
        .try_collect()
        .await
}

pub(super) fn nodes_failed(error: &Error) -> Problem {
    let detail = format!("the counters are on a node that cannot be used: {error}");
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, detail)
}
