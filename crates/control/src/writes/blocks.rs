//! Writes and removes a block.

use std::time::Duration;

use serde::Deserialize;
use tollgate_core::parse_spoken_duration_ms;
use tollgate_rules::SubjectKind;

use super::one_client::{ClientWrite, Written};
use crate::client_state::{ClientState, account_size};
use crate::db::audit::{self, Action};
use crate::db::blocks::{self, Block};
use crate::entry::check_id;
use crate::problem::Problem;
use crate::service::Control;
use crate::time::Time;

const MAX_BLOCKS: i64 = 1_000_000;
const MAX_REASON_BYTES: usize = 1024;
/// Ten years. A longer block is better written with no end.
const MAX_DURATION_MS: u64 = 3660 * 24 * 60 * 60 * 1000;

/// The body of a `PUT` of a block.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"an object such as {"for": "1h"}"#)]
pub(crate) struct NewBlock {
    #[serde(rename = "for")]
    duration: Option<String>,
    reason: Option<String>,
}

impl NewBlock {
    fn duration(&self) -> Result<Option<Duration>, Problem> {
        let Some(text) = &self.duration else {
            return Ok(None);
        };
        match parse_spoken_duration_ms(text) {
            Some(millis @ 1..=MAX_DURATION_MS) => Ok(Some(Duration::from_millis(millis))),
            Some(_) | None => Err(Problem::bad_request(
                "`for` must be a duration of up to ten years, such as 15m, 1h or 30d; \
                 leave it out for a block with no end",
            )),
        }
    }

    /// A blank reason counts as none.
    fn reason(&self) -> Result<Option<String>, Problem> {
        let reason = self.reason.as_deref().unwrap_or_default().trim();
        if reason.len() > MAX_REASON_BYTES {
            let detail = format!("`reason` may have {MAX_REASON_BYTES} bytes at most");
            return Err(Problem::bad_request(detail));
        }
        Ok((!reason.is_empty()).then(|| reason.to_owned()))
    }
}

impl Control {
    pub(crate) fn put_block(
        &self,
        request: &ClientWrite,
        new: &NewBlock,
    ) -> Result<(Block, Written), Problem> {
        check_id(&request.id).map_err(Problem::bad_request)?;
        let duration = new.duration()?;
        let reason = new.reason()?;
        self.check_account_exists(&request.id)?;
        let now = Time::now();
        let block = Block {
            until: duration.map(|duration| now.after(duration)),
            reason,
            by: request.caller.name.to_string(),
            at: now,
        };
        let written = self.write_client(request, |db, change, rules, old| {
            let subject = &old.block_subject;
            if !old.is_listed {
                rules
                    .check_could_be_name(subject)
                    .map_err(Problem::bad_request)?;
            }
            let mut warnings = rules
                .check_block(subject, old.is_listed)
                .map_err(Problem::conflict)?;
            if matches!(old.subject.kind, SubjectKind::Address(_)) && *subject != old.subject {
                let network = &subject.id;
                warnings.push(format!(
                    "One IPv6 client has a network, so all of {network} is blocked."
                ));
            }
            blocks::put(db, change, subject, &block)?;
            if blocks::TABLE.count(db)? > MAX_BLOCKS {
                let detail = format!("there may be {MAX_BLOCKS} blocks at most");
                return Err(Problem::conflict(detail));
            }
            audit::record(
                db,
                &request.caller,
                audit_entry(Action::Block, &old).to(&block),
            )?;
            Ok(warnings)
        })?;
        tracing::info!("a block was written");
        Ok((block, written))
    }

    pub(crate) fn remove_block(&self, request: &ClientWrite) -> Result<Written, Problem> {
        let written = self.write_client(request, |db, change, rules, old| {
            if old.block.is_none() {
                let wider = old.covering_blocks(db, &old.plan(db, rules)?)?;
                return Err(Problem::not_found(match wider.first() {
                    Some((other, _)) => format!(
                        "this id has no block of its own: the one on {} covers it",
                        other.shown
                    ),
                    None => "this id is not blocked".to_owned(),
                }));
            }
            blocks::remove(db, change, old.block_subject.digest)?;
            audit::record(db, &request.caller, audit_entry(Action::Unblock, &old))?;
            Ok(Vec::new())
        })?;
        tracing::info!("a block was removed");
        Ok(written)
    }

    /// It reads every client, so it does not hold the writer.
    fn check_account_exists(&self, id: &str) -> Result<(), Problem> {
        let rules = &self.active_rules().rules;
        let db = self.open_reader()?;
        let state = ClientState::load(&db, rules, id)?;
        if let SubjectKind::Account(name) = &state.subject.kind
            && state.block.is_none()
            && account_size(&db, rules, name)? == 0
        {
            return Err(Problem::conflict(format_args!(
                "no client has the account {name:?}"
            )));
        }
        Ok(())
    }
}

fn audit_entry(action: Action, old: &ClientState) -> audit::Entry {
    audit::Entry::new(action)
        .client(&old.block_subject.shown)
        .from(&old.block)
}
