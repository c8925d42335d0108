//! A call that needs more than a plain decision: an id, several keys, or every limit's status.

use std::sync::Arc;

use tollgate_core::{InvalidLimit, Operation, check_key};

use crate::schedule::ReservationName;
use crate::{Error, Request};

pub(crate) struct Query<'a> {
    pub(crate) operation: Operation,
    pub(crate) key: &'a [u8],
    /// As the caller gave it. A denial is remembered under this.
    pub(crate) given: &'a Request,
    /// As the store gets it.
    pub(crate) sent: Request,
}

impl<'a> Query<'a> {
    pub(crate) fn new(operation: Operation, key: &'a [u8], request: &'a Request) -> Query<'a> {
        Query {
            operation,
            key,
            given: request,
            sent: request.clone(),
        }
    }

    /// Asks for the status of every limit.
    pub(crate) fn with_all(mut self) -> Result<Query<'a>, Error> {
        if self.sent.sync.is_some() {
            return Err(Error::Setup(
                "a synced request cannot be reserved, or report every limit".into(),
            ));
        }
        Arc::make_mut(&mut self.sent.core).set_wants_all();
        Ok(self)
    }

    /// Refuses what a store would refuse, so that an outage hides no mistake.
    pub(crate) fn check(&self) -> Result<(), InvalidLimit> {
        check_key(self.key)?;
        let core = &self.sent.core;
        if self.operation == Operation::Hit && core.keep_ms().is_some() && core.id().is_none() {
            return Err(InvalidLimit::KeepWithoutId);
        }
        core.check(self.operation, self.key)
    }

    /// The reservations that it leaves if it is allowed: one on each of its keys.
    pub(crate) fn reservations(&self) -> Vec<ReservationName> {
        let mut names: Vec<ReservationName> = Vec::new();
        let (Operation::Hit, Some(id)) = (self.operation, self.sent.core.id()) else {
            return names;
        };
        let id: Arc<[u8]> = id.into();
        for key in self.sent.keys(self.key) {
            if !names.iter().any(|name| *name.key == *key) {
                names.push(ReservationName {
                    key: key.into(),
                    id: id.clone(),
                });
            }
        }
        names
    }
}
