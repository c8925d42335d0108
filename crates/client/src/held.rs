//! What a guard holds: a reservation on each of its hit's keys, in the store that made them.

use std::time::Duration;

use futures_util::future::join_all;

use crate::answer::Maker;
use crate::ending::Ending;
use crate::policy::ending_for_share;
use crate::query::Query;
use crate::remote::Delivery;
use crate::schedule::ReservationName;
use crate::{Error, Limiter};

pub(crate) struct Held {
    /// Keeps the stores alive.
    limiter: Limiter,
    maker: Maker,
    /// The first is on the hit's first key.
    names: Vec<ReservationName>,
    lease: Duration,
}

/// The results of ending each reservation: those that are known, and those that nodes still owe.
#[derive(Default)]
pub(crate) struct Ended {
    results: Vec<Result<bool, Error>>,
    deliveries: Vec<Delivery>,
}

impl Held {
    /// Starts to renew the reservations of a hit that was allowed.
    pub(crate) fn new(limiter: &Limiter, query: &Query, maker: Maker) -> Held {
        let names = query.reservations();
        let lease = Duration::from_millis(query.sent.core.reservation_ms());
        // With the caller's own id, the hit may be a resend whose reservation is about to lapse.
        let first_delay = match query.given.core.id() {
            Some(_) => Duration::ZERO,
            None => lease / 3,
        };
        for name in &names {
            match &maker {
                Maker::Node(holder) => holder.keep_renewed(name, first_delay),
                Maker::Process { .. } => limiter.local().keep_renewed(name, lease, first_delay),
            }
        }
        Held {
            limiter: limiter.clone(),
            maker,
            names,
            lease,
        }
    }

    pub(crate) async fn renew(&self) -> Result<bool, Error> {
        let renewals = self.names.iter().map(|name| self.renew_one(name));
        all_true(join_all(renewals).await)
    }

    /// Ends every reservation without waiting, so it needs no runtime.
    pub(crate) fn end(self, ending: &Ending) -> Ended {
        let mut ended = Ended::default();
        let endings = self.ending_of_each(ending).unwrap_or_else(|error| {
            ended.results.push(Err(error));
            vec![Ending::Settle; self.names.len()]
        });
        for (name, ending) in self.names.iter().zip(endings) {
            match &self.maker {
                Maker::Node(holder) => ended.deliveries.push(holder.end(name, ending)),
                Maker::Process { instances } => {
                    let ending = ending_for_share(&ending, *instances);
                    let result = self.limiter.local().release(name, &ending);
                    ended.results.push(result);
                }
            }
        }
        ended
    }

    async fn renew_one(&self, name: &ReservationName) -> Result<bool, Error> {
        match &self.maker {
            Maker::Node(holder) => holder.renew(name).await,
            Maker::Process { .. } => self.limiter.local().renew(name, self.lease),
        }
    }

    /// Gives each key its own part of the true costs.
    fn ending_of_each(&self, ending: &Ending) -> Result<Vec<Ending>, Error> {
        let Ending::SettleWith(costs) = ending else {
            return Ok(vec![ending.clone(); self.names.len()]);
        };
        let is_held = |key: &[u8]| self.names.iter().any(|name| *name.key == *key);
        if !costs.core.other_keys().all(is_held) {
            return Err(Error::Setup(
                "the true costs name a key that the hit did not".into(),
            ));
        }
        let mut endings = Vec::new();
        for name in &self.names {
            let part = costs.costs_on(&name.key, &self.names[0].key)?;
            endings.push(part.map_or(Ending::Settle, Ending::SettleWith));
        }
        Ok(endings)
    }
}

impl Ended {
    pub(crate) async fn outcome(mut self) -> Result<bool, Error> {
        let replies = self.deliveries.iter().map(Delivery::outcome);
        self.results.extend(join_all(replies).await);
        all_true(self.results)
    }
}

/// The first error, or else whether every result is true.
fn all_true(results: Vec<Result<bool, Error>>) -> Result<bool, Error> {
    let mut is_true = true;
    for result in results {
        is_true &= result?;
    }
    Ok(is_true)
}
