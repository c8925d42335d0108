//! Ends and renews reservations by key and id, for a caller that has no guard.

use std::time::Duration;

use tollgate_core::{InvalidLimit, Window, check_id, check_key};

use crate::ending::Ending;
use crate::limiter::{Mode, StoreRef};
use crate::local::LocalStore;
use crate::policy::ending_for_share;
use crate::request::millis;
use crate::schedule::ReservationName;
use crate::{Error, Limiter, Request};

enum Change {
    End(Ending),
    Renew(Duration),
}

impl Limiter {
    /// Ends a key's reservation and frees its places, and says whether there was one. Its other
    /// usage stays as charged. A hit on several keys leaves a reservation on each.
    ///
    /// In an outage this, [`settle_with`](Limiter::settle_with), [`cancel`](Limiter::cancel) and
    /// [`renew`](Limiter::renew) give [`Error::Unavailable`], unless the `Local` policy made the
    /// reservation. They are safe to repeat. If a reply is lost, the resend finds that the
    /// reservation has ended, and gives `false`.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Limiter, Request};
    /// # let limiter = Limiter::in_process();
    /// let job = Request::new("5/10m concurrent".parse()?).id("job-17")?;
    /// assert!(limiter.hit("exports", &job).await?.allowed);
    /// // Later, in any process.
    /// assert!(limiter.settle("exports", "job-17").await?);
    /// assert!(!limiter.settle("exports", "job-17").await?);
    /// # Ok(()) }
    /// ```
    pub async fn settle(&self, key: impl AsRef<[u8]>, id: impl AsRef<[u8]>) -> Result<bool, Error> {
        let name = checked_name(key.as_ref(), id.as_ref())?;
        self.change(&name, &Change::End(Ending::Settle)).await
    }

    /// Settles a reservation, and gives each limit in `true_costs` its true cost.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Limiter, Request};
    /// # let limiter = Limiter::in_process();
    /// let rows = Request::new("1000/h log".parse()?);
    /// limiter.hit("exports", rows.clone().cost(500)?.id("job-17")?).await?;
    /// assert!(limiter.settle_with("exports", "job-17", rows.clone().cost(20)?).await?);
    /// assert_eq!(limiter.peek("exports", rows).await?.remaining, 980);
    /// # Ok(()) }
    /// ```
    pub async fn settle_with(
        &self,
        key: impl AsRef<[u8]>,
        id: impl AsRef<[u8]>,
        true_costs: impl Into<Request>,
    ) -> Result<bool, Error> {
        let name = checked_name(key.as_ref(), id.as_ref())?;
        let true_costs = true_costs.into();
        if true_costs.core.other_keys().len() > 0 {
            return Err(InvalidLimit::KeyOperation.into());
        }
        let costs = true_costs.costs_on(&name.key, &name.key)?;
        let ending = costs.map_or(Ending::Settle, Ending::SettleWith);
        self.change(&name, &Change::End(ending)).await
    }

    /// Ends a reservation and gives everything back, and says whether there was one.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Limiter, Request};
    /// # let limiter = Limiter::in_process();
    /// let job = Request::new("5/h log".parse()?).id("job-17")?;
    /// limiter.hit("exports", &job).await?;
    /// assert!(limiter.cancel("exports", "job-17").await?);
    /// assert_eq!(limiter.peek("exports", &job).await?.remaining, 5);
    /// # Ok(()) }
    /// ```
    pub async fn cancel(&self, key: impl AsRef<[u8]>, id: impl AsRef<[u8]>) -> Result<bool, Error> {
        let name = checked_name(key.as_ref(), id.as_ref())?;
        self.change(&name, &Change::End(Ending::Cancel)).await
    }

    /// Makes a reservation lapse `duration` from now, and says whether there was one.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use {std::time::Duration, tollgate_client::{Limiter, Request}};
    /// # let limiter = Limiter::in_process();
    /// let job = Request::new("5 concurrent".parse()?).id("job-17")?;
    /// limiter.hit("exports", &job).await?;
    /// assert!(limiter.renew("exports", "job-17", Duration::from_secs(600)).await?);
    /// assert!(limiter.peek("exports", &job).await?.reset_after.as_secs() > 500);
    /// # Ok(()) }
    /// ```
    pub async fn renew(
        &self,
        key: impl AsRef<[u8]>,
        id: impl AsRef<[u8]>,
        duration: Duration,
    ) -> Result<bool, Error> {
        let name = checked_name(key.as_ref(), id.as_ref())?;
        Window::from_millis(millis(duration)).map_err(|_| InvalidLimit::Renewal)?;
        self.change(&name, &Change::Renew(duration)).await
    }

    /// The id does not say which store made the reservation, and after a resend both may have one.
    async fn change(&self, name: &ReservationName, change: &Change) -> Result<bool, Error> {
        let mut was_in_fallback = false;
        if let Some((local, instances)) = self.started_fallback() {
            was_in_fallback = change_locally(local, name, change, instances)?;
        }
        if let Mode::PolicyOnly(_) = self.mode() {
            return Ok(was_in_fallback);
        }
        let result = match (self.store(), change) {
            (StoreRef::Remote(remote), Change::End(ending)) => remote.end(name, ending).await,
            (StoreRef::Remote(remote), Change::Renew(duration)) => {
                remote.renew(name, *duration).await
            }
            (StoreRef::Local(local), _) => change_locally(local, name, change, 1),
        };
        match result {
            Ok(_) | Err(Error::Unavailable) if was_in_fallback => Ok(true),
            result => result,
        }
    }
}

fn change_locally(
    local: &LocalStore,
    name: &ReservationName,
    change: &Change,
    instances: u32,
) -> Result<bool, Error> {
    match change {
        Change::End(ending) => local.end(name, &ending_for_share(ending, instances)),
        Change::Renew(duration) => local.renew(name, *duration),
    }
}

fn checked_name(key: &[u8], id: &[u8]) -> Result<ReservationName, InvalidLimit> {
    check_key(key)?;
    check_id(id)?;
    Ok(ReservationName {
        key: key.into(),
        id: id.into(),
    })
}
