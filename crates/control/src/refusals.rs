//! Why the service would refuse a new rules file. A write gives the first reason, and a dry run all.

use axum::http::StatusCode;
use rusqlite::Connection;
use tollgate_rules::RuleSet;

use crate::db::clients;
use crate::problem::Problem;

pub(crate) fn stale_version(version_in_force: i64) -> Problem {
    let detail = format!(
        "the rules have changed since they were read: version {version_in_force} is in force"
    );
    Problem::new(StatusCode::PRECONDITION_FAILED, detail)
}

/// New rules may not remove a tier that clients still have.
pub(crate) fn conflicts_with_clients(
    db: &Connection,
    old: &RuleSet,
    new: &RuleSet,
) -> rusqlite::Result<Vec<Problem>> {
    let mut removed_tiers: Vec<&str> = old.tiers().collect();
    removed_tiers.retain(|tier| new.check_assignment(tier, None).is_err());
    removed_tiers.sort_unstable();
    let mut conflicts = Vec::new();
    for tier in removed_tiers {
        let count = clients::count_in_tier(db, tier)?;
        if count > 0 {
            let detail =
                format!("these rules have no tier {tier:?}, and clients still have it: {count}");
            conflicts.push(Problem::conflict(detail));
        }
    }
    Ok(conflicts)
}
