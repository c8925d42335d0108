//! Works out what a gateway lacks.

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;
use tollgate_rules::{ChangeId, Update};

use crate::Control;
use crate::db::{self, clients};
use crate::problem::Outcome;

/// What a gateway has.
#[derive(Clone, Copy, PartialEq, Deserialize)]
pub(crate) struct Held {
    /// The last change that it knows of.
    since: Option<ChangeId>,
    /// The change that made its rules.
    rules: Option<ChangeId>,
}

/// The last answers, since a whole fleet asks the same thing at once. Whole copies are kept apart
/// from changes, so that a gateway that starts does not hold the others up.
#[derive(Default)]
pub(crate) struct Feed([Mutex<Option<(Question, Bytes)>>; 2]);

/// Since which change, up to which, and with which rules.
type Question = (Option<ChangeId>, ChangeId, Option<ChangeId>);

impl Control {
    /// The update for a gateway. There is none until there are rules, so that a service that has lost
    /// its database does not lift every limit.
    pub(crate) fn update_for(&self, held: Held) -> Outcome<Option<Bytes>> {
        let db = self.reader()?;
        let seq = held
            .since
            .map(|mark| db::seq_of(&db, mark))
            .transpose()?
            .flatten();
        let current = self.current();
        let Some(mark) = db::last_mark(&db)?.filter(|_| current.version > 0) else {
            return Ok(None);
        };
        let edition = Some(&current.edition).filter(|edition| held.rules != Some(edition.mark));
        let since = seq.and(held.since);
        let question = (since, mark, edition.map(|edition| edition.mark));
        let mut last = self.feed.0[usize::from(since.is_some())].lock();
        if last.as_ref().is_none_or(|(asked, _)| *asked != question) {
            let update = Update {
                since,
                mark,
                edition: edition.cloned(),
                clients: clients::changed(&db, seq)?,
            };
            *last = Some((question, update.encode().into()));
        }
        Ok(last.as_ref().map(|(_, answer)| answer.clone()))
    }
}
