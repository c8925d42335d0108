//! Builds the update that brings a gateway up to date.

use bytes::Bytes;
use serde::Deserialize;
use tollgate_rules::{ChangeId, FeedFormat, Update};

use crate::db::{self, changes};
use crate::feed_cache::UpdateKey;
use crate::service::Control;

/// What a gateway already has. It is the query of a poll.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct GatewayPosition {
    /// The last change that the gateway has applied.
    since: Option<ChangeId>,
    /// The change that made the gateway's rules.
    rules: Option<ChangeId>,
    /// The latest format that the gateway reads. A gateway that does not say reads format 1.
    format: Option<u32>,
    /// The format of the copy that the gateway has started from, until it has had an update.
    copy_format: Option<u32>,
}

impl GatewayPosition {
    /// A gateway of the first release names no format, and sends no reports.
    pub(crate) fn is_first_release(&self) -> bool {
        self.format.is_none()
    }
}

/// Returns `None` until rules have been saved. Otherwise a service that has lost its database would
/// lift every limit.
pub(crate) fn update_for(
    control: &Control,
    mut position: GatewayPosition,
) -> rusqlite::Result<Option<Bytes>> {
    // An older gateway may have written the copy, and left out what it could not read.
    if let Some(number) = position.copy_format
        && FeedFormat::at_most(number) < control.active_rules().published.least_format()
    {
        position.rules = None;
    }
    let db = control.open_reader()?;
    let may_lack_terms = position.copy_format.map(FeedFormat::at_most) == Some(FeedFormat::V1)
        && db::feed::needs_format_2(&db)?;
    let since = match position.since {
        Some(change_id) => changes::find(&db, change_id)?,
        None => None,
    };
    let active = control.active_rules();
    let Some(latest) = changes::latest(&db)? else {
        return Ok(None);
    };
    if !active.is_saved() {
        return Ok(None);
    }
    let has_active_rules = position.rules == Some(active.published.change_id);
    let published = if has_active_rules {
        None
    } else {
        Some(&active.published)
    };
    let key = UpdateKey {
        since: since.map(|change| change.id),
        has_every_client: since.is_none() || may_lack_terms,
        until: latest.id,
        rules: published.map(|published| published.change_id),
        format: FeedFormat::at_most(position.format.unwrap_or(1)),
    };
    let build = || {
        let clients = match since {
            Some(change) if may_lack_terms => db::feed::all_and_changed_after(&db, change)?,
            Some(change) => db::feed::changed_after(&db, change)?,
            None => db::feed::all(&db)?,
        };
        let update = Update {
            since: key.since,
            change_id: key.until,
            rules: published.cloned(),
            clients,
        };
        Ok(Bytes::from(update.encode(key.format)))
    };
    control.feed_cache.get_or_build(key, build).map(Some)
}
