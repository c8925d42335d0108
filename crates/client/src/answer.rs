//! Answers a [`Query`], from the store or by the failure policy.

use tollgate_core::Operation;

use crate::limiter::{Mode, StoreRef};
use crate::query::Query;
use crate::remote::Holder;
use crate::{Error, FailurePolicy, FullDecision, Limiter, Request, Source};

pub(crate) struct Answer {
    pub(crate) full: FullDecision,
    /// `None` if no store can have made a reservation.
    pub(crate) maker: Option<Maker>,
}

/// The store that made a reservation. Only that store can renew or end it.
pub(crate) enum Maker {
    Node(Holder),
    Process {
        /// What the limits were divided by.
        instances: u32,
    },
}

impl Limiter {
    /// The same as [`hit`](Limiter::hit), with the status of every limit.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Limiter, Request};
    /// let request = Request::new("10/h log".parse()?).and("100/d log".parse()?)?;
    /// let full = Limiter::in_process().hit_all("ann", request).await?;
    /// assert!(full.decision.allowed);
    /// assert_eq!((full.limits[0].remaining, full.limits[1].remaining), (9, 99));
    /// # Ok(()) }
    /// ```
    pub async fn hit_all(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
    ) -> Result<FullDecision, Error> {
        let request = request.into();
        let query = Query::new(Operation::Hit, key.as_ref(), &request).with_all()?;
        Ok(self.answer(&query).await?.full)
    }

    /// The same as [`peek`](Limiter::peek), with the status of every limit.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Limiter, Request};
    /// let request = Request::new("10/h log".parse()?).and("100/d log".parse()?)?.cost(20)?;
    /// let full = Limiter::in_process().peek_all("ann", request).await?;
    /// assert_eq!((full.limits[0].allowed, full.limits[1].allowed), (false, true));
    /// # Ok(()) }
    /// ```
    pub async fn peek_all(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
    ) -> Result<FullDecision, Error> {
        let request = request.into();
        let query = Query::new(Operation::Peek, key.as_ref(), &request).with_all()?;
        Ok(self.answer(&query).await?.full)
    }

    pub(crate) async fn answer(&self, query: &Query<'_>) -> Result<Answer, Error> {
        query.check()?;
        if let Mode::PolicyOnly(policy) = self.mode() {
            return self.answer_by_policy(policy, query);
        }
        let answer = self.answer_from_store(query).await;
        if let Err(Error::Unavailable) = answer
            && let Mode::StoreThenPolicy(policy) = self.mode()
        {
            policy.log_fallback();
            return self.answer_by_policy(policy, query);
        }
        answer
    }

    async fn answer_from_store(&self, query: &Query<'_>) -> Result<Answer, Error> {
        match self.store() {
            StoreRef::Remote(remote) => {
                let (full, holder) = remote.answer(query).await?;
                let maker = holder.map(Maker::Node);
                Ok(Answer { full, maker })
            }
            StoreRef::Local(local) => Ok(Answer {
                full: local.decide_in_full(
                    query.operation,
                    query.key,
                    &query.sent,
                    Source::Store,
                )?,
                maker: Some(Maker::Process { instances: 1 }),
            }),
        }
    }

    fn answer_by_policy(&self, policy: FailurePolicy, query: &Query) -> Result<Answer, Error> {
        let local = || self.local();
        Ok(Answer {
            full: policy.decide_in_full(query.operation, query.key, &query.sent, local)?,
            maker: policy
                .instances()
                .map(|instances| Maker::Process { instances }),
        })
    }
}
