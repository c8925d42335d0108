//! The guard of a reservation.

use std::fmt;
use std::sync::Arc;

use tollgate_core::Operation;

use crate::ending::Ending;
use crate::held::Held;
use crate::query::Query;
use crate::{Decision, Error, FullDecision, LimitStatus, Limiter, Request};

/// A hit that is not finished yet. It renews itself while it lives, and frees its `concurrent`
/// places when it is dropped. See [`Limiter::reserve`].
///
/// Every way of ending it takes effect at the call, even if the future is then dropped. If the
/// node cannot be reached, the future gives [`Error::Unavailable`], and the limiter goes on trying
/// in the background. The result is `false` if nothing was held any more, or nothing ever was:
/// the hit was denied, or the policy failed open.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
/// # use tollgate_client::{Limit, Limiter};
/// let limiter = Limiter::in_process();
/// let one_at_a_time: Limit = "1 concurrent".parse()?;
/// let first = limiter.reserve("ann", &one_at_a_time).await?;
/// assert!(first.decision().allowed);
/// assert!(!limiter.reserve("ann", &one_at_a_time).await?.decision().allowed);
///
/// drop(first);
/// assert!(limiter.reserve("ann", &one_at_a_time).await?.decision().allowed);
/// # Ok(()) }
/// ```
#[must_use = "dropping a reservation frees its places"]
pub struct Reservation {
    full: FullDecision,
    id: Arc<[u8]>,
    /// `None` if no store holds anything for it.
    held: Option<Held>,
    cancels_on_drop: bool,
}

impl Limiter {
    /// Hits, and gives a guard that holds what the hit took. Check its [`decision`](Reservation::decision).
    ///
    /// The request gets a unique id if it has none. If the future is dropped, or the node's reply
    /// does not come in time, whatever the hit took is given back in the background.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Limit, Limiter, Request};
    /// # let limiter = Limiter::in_process();
    /// let tokens: Limit = "60000/h log".parse()?;
    /// let estimate = Request::new("20 concurrent".parse()?).and(tokens.clone().with_units(4000)?)?;
    /// let reservation = limiter.reserve("org:7", estimate).await?;
    /// assert_eq!(reservation.limits()[1].remaining, 56_000);
    ///
    /// reservation.settle_with(tokens.clone().with_units(1500)?).await?;
    /// assert_eq!(limiter.peek("org:7", tokens).await?.remaining, 58_500);
    /// # Ok(()) }
    /// ```
    pub async fn reserve(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
    ) -> Result<Reservation, Error> {
        let request = request.into();
        let mut query = Query::new(Operation::Hit, key.as_ref(), &request).with_all()?;
        let id: Arc<[u8]> = match request.core.id() {
            Some(id) => id.into(),
            None => self.new_id().as_bytes().into(),
        };
        query.sent = query.sent.id(&id)?;
        let answer = self.answer(&query).await?;
        let mut held = None;
        if answer.full.decision.allowed {
            held = answer.maker.map(|maker| Held::new(self, &query, maker));
        }
        Ok(Reservation {
            full: answer.full,
            id,
            held,
            cancels_on_drop: false,
        })
    }
}

impl Reservation {
    /// Whether the request may go ahead.
    pub fn decision(&self) -> Decision {
        self.full.decision
    }

    /// How each limit stood at the hit, as in [`FullDecision::limits`].
    pub fn limits(&self) -> &[LimitStatus] {
        &self.full.limits
    }

    /// Its id, by which another process can [settle](Limiter::settle) it.
    pub fn id(&self) -> &[u8] {
        &self.id
    }

    /// Chooses whether a drop [cancels](Reservation::cancel). By default it [settles](Reservation::settle).
    ///
    /// Turn it on until the work starts, so that a caller who gives up before then pays nothing.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
    /// let mut reservation = limiter.reserve("ann", &limit).await?;
    /// reservation.set_cancel_on_drop(true);
    /// drop(reservation);
    /// assert_eq!(limiter.peek("ann", &limit).await?.remaining, 5);
    /// # Ok(()) }
    /// ```
    pub fn set_cancel_on_drop(&mut self, cancels: bool) {
        self.cancels_on_drop = cancels;
    }

    /// Ends it and frees its places. Its other usage stays as charged.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
    /// assert!(limiter.reserve("ann", &limit).await?.settle().await?);
    /// assert_eq!(limiter.peek("ann", &limit).await?.remaining, 4);
    /// # Ok(()) }
    /// ```
    pub fn settle(self) -> impl Future<Output = Result<bool, Error>> + Send {
        self.end(Ending::Settle)
    }

    /// Settles it, and gives each limit in `true_costs` its true cost: more is charged, and less is
    /// given back. Limits on other keys are named with [`Request::and_on`], as in the hit.
    ///
    /// If the costs are refused, it is still settled, as charged. See [`Limiter::reserve`].
    pub fn settle_with(
        self,
        true_costs: impl Into<Request>,
    ) -> impl Future<Output = Result<bool, Error>> + Send {
        self.end(Ending::SettleWith(true_costs.into()))
    }

    /// Ends it, and gives everything back.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5/h log".parse()?;
    /// assert!(limiter.reserve("ann", &limit).await?.cancel().await?);
    /// assert_eq!(limiter.peek("ann", &limit).await?.remaining, 5);
    /// # Ok(()) }
    /// ```
    pub fn cancel(self) -> impl Future<Output = Result<bool, Error>> + Send {
        self.end(Ending::Cancel)
    }

    /// Renews it now, and says whether it is still held. A long outage, or somebody else's
    /// settlement, may have ended it.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # let limiter = tollgate_client::Limiter::in_process();
    /// # let limit: tollgate_client::Limit = "5 concurrent".parse()?;
    /// let reservation = limiter.reserve("ann", &limit).await?;
    /// assert!(reservation.renew().await?);
    /// limiter.cancel("ann", reservation.id()).await?;
    /// assert!(!reservation.renew().await?);
    /// # Ok(()) }
    /// ```
    pub async fn renew(&self) -> Result<bool, Error> {
        match &self.held {
            Some(held) => held.renew().await,
            None => Ok(false),
        }
    }

    /// Its hold has been slept out.
    pub(crate) fn clear_hold(&mut self) {
        self.full.decision.hold = Default::default();
    }

    fn end(mut self, ending: Ending) -> impl Future<Output = Result<bool, Error>> + Send {
        let ended = self.held.take().map(|held| held.end(&ending));
        async move {
            match ended {
                Some(ended) => ended.outcome().await,
                None => Ok(false),
            }
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let ending = if self.cancels_on_drop {
            Ending::Cancel
        } else {
            Ending::Settle
        };
        if let Some(held) = self.held.take() {
            held.end(&ending);
        }
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservation")
            .field("id", &String::from_utf8_lossy(&self.id))
            .field("decision", &self.full.decision)
            .finish_non_exhaustive()
    }
}
