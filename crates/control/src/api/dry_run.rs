//! `/v1/rules/dry-run`: what a write of the rules would change, and why it would be refused.
//!
//! It is a route, and not a parameter of the write, since an older service would ignore that and write.

use std::time::Duration;

use axum::body::Body;
use axum::http::HeaderMap;
use axum::response::Response;
use serde::Serialize;
use similar::TextDiff;

use super::body::json_response;
use super::rules::{may_replace, with_rules_text};
use super::state::ControlState;
use crate::active_rules::ActiveRules;
use crate::problem::Problem;
use crate::refusals;
use crate::service::Control;

/// After this long the diff is still right, but no longer the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize)]
struct DryRun {
    /// The version in force.
    version: i64,
    diff: String,
    refusals: Vec<String>,
}

pub(super) async fn post(
    control: ControlState,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    with_rules_text(&control, body, move |control, text| {
        Ok(json_response(dry_run(control, text, &headers)?))
    })
    .await
}

fn dry_run(control: &Control, text: String, headers: &HeaderMap) -> Result<DryRun, Problem> {
    let old = control.active_rules();
    let diff = unified_diff(&old, &text);
    let mut problems = Vec::new();
    if !may_replace(headers, old.version) {
        problems.push(refusals::stale_version(old.version));
    }
    match ActiveRules::compile(text) {
        Ok(new) => {
            let db = control.open_reader()?;
            problems.extend(refusals::conflicts_with_clients(
                &db, &old.rules, &new.rules,
            )?);
        }
        Err(error) => problems.push(error.into()),
    }
    Ok(DryRun {
        version: old.version,
        diff,
        refusals: problems.into_iter().map(|problem| problem.detail).collect(),
    })
}

/// A checkout on Windows changes every line's end, which is no change to the rules.
fn unified_diff(old: &ActiveRules, new_text: &str) -> String {
    let old_text = old.text.replace("\r\n", "\n");
    let new_text = new_text.replace("\r\n", "\n");
    TextDiff::configure()
        .timeout(DIFF_TIMEOUT)
        .diff_lines(&old_text, &new_text)
        .unified_diff()
        .header(&format!("version {}", old.version), "new")
        .to_string()
}
