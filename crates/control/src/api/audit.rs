//! `/v1/audit`: pages through the audit log.

use axum::extract::Query;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tollgate_rules::RuleSet;

use super::body::json_response;
use super::query::{given, id_spellings, parse_limit};
use super::state::{ControlState, run_blocking};
use crate::db::audit::{self, Action, ClientSpellings, Filter, RecordedEntry};
use crate::problem::Problem;

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct AuditQuery {
    client: String,
    user: String,
    action: String,
    limit: String,
    before: String,
}

#[derive(Serialize)]
struct Page {
    entries: Vec<RecordedEntry>,
    /// The `before` of the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<i64>,
}

pub(super) async fn list(
    control: ControlState,
    Query(query): Query<AuditQuery>,
) -> Result<Response, Problem> {
    let limit = parse_limit(&query.limit, MAX_LIMIT)?.unwrap_or(DEFAULT_LIMIT);
    let filter = query.filter(&control.active_rules().rules)?;
    run_blocking(&control, move |control| {
        let mut entries = audit::list(&control.open_reader()?, &filter, limit + 1)?;
        let mut next = None;
        if entries.len() > limit as usize {
            entries.pop();
            next = entries.last().map(|entry| entry.id);
        }
        Ok(json_response(Page { entries, next }))
    })
    .await
}

impl AuditQuery {
    fn filter(&self, rules: &RuleSet) -> Result<Filter, Problem> {
        let before = given(&self.before)
            .map_or(Ok(i64::MAX), str::parse)
            .map_err(|_| Problem::bad_request("before must be the id of an entry"))?;
        Ok(Filter {
            client: given(&self.client).map(|id| spellings_of(id, rules)),
            user: given(&self.user).map(str::to_owned),
            action: given(&self.action).map(parse_action).transpose()?,
            before,
        })
    }
}

fn spellings_of(id: &str, rules: &RuleSet) -> ClientSpellings {
    let typed = id_spellings(id);
    ClientSpellings {
        shown: typed.each_ref().map(|id| rules.subject(id).shown),
        typed,
        ignores_case: rules.lowercases_client_names(),
    }
}

fn parse_action(name: &str) -> Result<Action, Problem> {
    for action in Action::ALL {
        if name.eq_ignore_ascii_case(action.name()) {
            return Ok(action);
        }
    }
    let names = Action::ALL.map(Action::name).join(", ");
    Err(Problem::bad_request(format!(
        "action must be one of {names}"
    )))
}
