//! Makes reservations on nodes, and renews those that guards hold.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};
use tollgate_net::LogThrottle;
use tollgate_protocol::encode_request;

use super::denials::RecentDenials;
use super::endings::{Delivery, Endings};
use super::link::Link;
use super::nodes::{Nodes, encode_renewal};
use super::queue::Queue;
use super::replies::read_full_decision;
use crate::ending::Ending;
use crate::query::Query;
use crate::schedule::{ReservationName, renewal_interval};
use crate::{Error, FullDecision};

/// A renewal that fails is tried this many times in each interval.
const RETRIES_PER_INTERVAL: u32 = 4;

pub(super) struct Reservations {
    nodes: Arc<Nodes>,
    renewals: Queue<Renewal>,
    endings: Arc<Endings>,
}

#[derive(Clone)]
struct Renewal {
    node: Arc<Link>,
    lease: Duration,
}

/// The node that has a hit's reservations. In a cluster they follow their slot from there.
pub(crate) struct Holder {
    reservations: Arc<Reservations>,
    node: Arc<Link>,
    lease: Duration,
}

impl Reservations {
    pub(super) fn start(
        nodes: Arc<Nodes>,
        denials: Arc<RecentDenials>,
        runtime: &Handle,
    ) -> Arc<Reservations> {
        let reservations = Arc::new(Reservations {
            endings: Arc::new(Endings::new(nodes.clone(), denials)),
            renewals: Queue::new(),
            nodes,
        });
        runtime.spawn(reservations.endings.clone().run());
        runtime.spawn(reservations.clone().run_renewals());
        reservations
    }

    /// Ends the background tasks, once the pending endings are delivered.
    pub(super) fn close(&self) {
        self.renewals.close();
        self.endings.close();
    }

    pub(super) async fn flush(&self) {
        self.endings.flush().await;
    }

    /// Sends a hit that leaves the reservations in `names`.
    pub(super) async fn hit(
        self: &Arc<Reservations>,
        query: &Query<'_>,
        names: &[ReservationName],
    ) -> Result<(FullDecision, Option<Holder>), Error> {
        let deadline = self.nodes.deadline();
        let earlier: Vec<_> = names
            .iter()
            .filter_map(|name| self.endings.find(name))
            .collect();
        if earlier.is_empty() {
            return self.send_hit(query, names, deadline).await;
        }
        // The id is being used again. The ending of its last use must not end this one.
        let hit_after_endings = async {
            let outcomes = join_all(earlier.iter().map(Delivery::outcome)).await;
            if outcomes.contains(&Err(Error::Unavailable)) {
                return Err(Error::Unavailable);
            }
            self.send_hit(query, names, deadline).await
        };
        timeout_at(deadline, hit_after_endings)
            .await
            .unwrap_or(Err(Error::Unavailable))
    }

    async fn send_hit(
        self: &Arc<Reservations>,
        query: &Query<'_>,
        names: &[ReservationName],
        deadline: Instant,
    ) -> Result<(FullDecision, Option<Holder>), Error> {
        let lease = Duration::from_millis(query.sent.core.reservation_ms());
        let command = encode_request(query.operation, query.key, &query.sent.core);
        let mut unanswered = UnansweredHit {
            reservations: self,
            names,
            lease,
            node: None,
        };
        let node = &mut unanswered.node;
        let reply = self
            .nodes
            .send_until_answered(query.key, &command, node, deadline)
            .await;
        let mut holder = None;
        if reply.is_ok() {
            holder = unanswered.node.take().map(|node| Holder {
                reservations: self.clone(),
                node,
                lease,
            });
        }
        Ok((read_full_decision(reply, &query.sent)?, holder))
    }

    async fn run_renewals(self: Arc<Reservations>) {
        let renew = |name, renewal| self.renew_in_turn(name, renewal);
        self.renewals.run(renew).await;
    }

    async fn renew_in_turn(&self, name: ReservationName, renewal: Renewal) {
        static LOG: LogThrottle = LogThrottle::new();
        let started = Instant::now();
        let interval = renewal_interval(renewal.lease);
        match self.renew(&name, &renewal.node, renewal.lease).await {
            Ok(true) => self.renewals.set_due(&name, started + interval),
            // Its guard may have ended it meanwhile. If not, it has lapsed, or somebody else ended it.
            Ok(false) => tracing::debug!("a reservation has ended before its renewal"),
            Err(error) => {
                if error != Error::Unavailable {
                    LOG.error(format_args!("cannot renew a reservation: {error}"));
                }
                let due = Instant::now() + interval / RETRIES_PER_INTERVAL;
                self.renewals.set_due(&name, due);
            }
        }
    }

    async fn renew(
        &self,
        name: &ReservationName,
        node: &Arc<Link>,
        lease: Duration,
    ) -> Result<bool, Error> {
        let command = encode_renewal(name, lease);
        self.nodes.change_on(&name.key, node, command).await
    }
}

impl Holder {
    /// Renews a reservation after `delay`, and from then on until [`Holder::end`].
    pub(crate) fn keep_renewed(&self, name: &ReservationName, delay: Duration) {
        let renewal = Renewal {
            node: self.node.clone(),
            lease: self.lease,
        };
        let due = Instant::now() + delay;
        self.reservations.renewals.insert(name, renewal, due);
    }

    pub(crate) async fn renew(&self, name: &ReservationName) -> Result<bool, Error> {
        self.reservations.renew(name, &self.node, self.lease).await
    }

    pub(crate) fn end(&self, name: &ReservationName, ending: Ending) -> Delivery {
        let reservations = &self.reservations;
        reservations.renewals.lock().remove(name);
        reservations
            .endings
            .start(name, &self.node, ending, self.lease)
    }
}

/// A hit that has no reply yet. If it is dropped, whatever it may have taken is cancelled.
struct UnansweredHit<'a> {
    reservations: &'a Reservations,
    names: &'a [ReservationName],
    lease: Duration,
    /// The node that may have run it.
    node: Option<Arc<Link>>,
}

impl Drop for UnansweredHit<'_> {
    fn drop(&mut self) {
        let Some(node) = &self.node else {
            return;
        };
        for name in self.names {
            // If a guard has the reservation, this hit was only a resend.
            let is_guarded = self.reservations.renewals.lock().get(name).is_some();
            if !is_guarded {
                let endings = &self.reservations.endings;
                endings.start(name, node, Ending::Cancel, self.lease);
            }
        }
    }
}
