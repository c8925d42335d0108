//! Limits and options, as a caller puts them together.

use std::sync::Arc;
use std::time::Duration;

use tollgate_core::{Algorithm, BanPolicy, InvalidLimit, Limit, MAX_SYNC_MS};

use crate::Error;

/// One or more limits that are judged together, all or nothing. Cheap to clone.
///
/// A lone [`Limit`] can be passed wherever a request is asked for.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
/// # use tollgate_client::{Limiter, Request};
/// let request = Request::new("10/s token".parse()?).and("1000/day fixed".parse()?)?.cost(3)?;
/// assert_eq!(Limiter::in_process().hit("ann", &request).await?.remaining, 7);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub(crate) core: Arc<tollgate_core::Request>,
    pub(crate) sync: Option<Duration>,
}

/// Whole milliseconds, rounded up.
pub(crate) fn millis(duration: Duration) -> u64 {
    duration
        .as_nanos()
        .div_ceil(1_000_000)
        .try_into()
        .unwrap_or(u64::MAX)
}

impl Request {
    /// A request of cost 1 on one limit.
    ///
    /// ```
    /// # use tollgate_client::{Algorithm, Limit, Request, Window};
    /// let quota = Request::new(Limit::new(Algorithm::Fixed, 10_000, Window::MONTH)?);
    /// assert_eq!(quota, Request::new("10000/month".parse()?));
    /// # Ok::<(), tollgate_client::Error>(())
    /// ```
    pub fn new(limit: Limit) -> Request {
        Request {
            core: Arc::new(tollgate_core::Request::new(limit)),
            sync: None,
        }
    }

    /// Adds a limit. There may be 16, and two with the same algorithm and window need names.
    ///
    /// ```
    /// # use tollgate_client::{Limit, Request};
    /// let requests = Request::new("500/min token".parse()?);
    /// let tokens: Limit = "6000/min token".parse()?;
    /// assert!(requests.clone().and(tokens.clone()).is_err());
    /// requests.and(tokens.with_name("tokens")?.with_units(1200)?)?;
    /// # Ok::<(), tollgate_client::Error>(())
    /// ```
    pub fn and(self, limit: Limit) -> Result<Request, Error> {
        self.change(|core| core.push(limit))
    }

    /// Adds a limit on another key. Later limits are on that key too.
    ///
    /// The request is still one step, all or nothing. Over several nodes its keys must share a
    /// `{tag}`. It can be hit, reserved and peeked, and cannot have a [ban](Request::ban_after).
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Limiter, Request};
    /// let ann_at_acme = Request::new("1000/h log".parse()?).and_on("{acme}:ann", "50/h log".parse()?)?;
    /// let decision = Limiter::in_process().hit("{acme}", ann_at_acme).await?;
    /// assert_eq!((decision.which, decision.remaining), (1, 49));
    /// # Ok(()) }
    /// ```
    pub fn and_on(self, key: impl AsRef<[u8]>, limit: Limit) -> Result<Request, Error> {
        self.change(|core| core.push_on_key(key.as_ref(), limit))
    }

    /// Makes an allowed hit leave a reservation with this id, of 1 to 64 bytes. Other calls ignore it.
    ///
    /// While the reservation lasts, a hit with the same id counts nothing. So the limiter resends
    /// the hit if its reply is lost, and so may the caller. If no reply comes in time, or the future
    /// is dropped, the reservation is cancelled in the background.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Limiter, Request};
    /// # let limiter = Limiter::in_process();
    /// let order = Request::new("5/h log".parse()?).id("order-1138")?;
    /// assert_eq!(limiter.hit("ann", &order).await?.remaining, 4);
    /// assert_eq!(limiter.hit("ann", &order).await?.remaining, 4);
    /// # Ok(()) }
    /// ```
    pub fn id(self, id: impl AsRef<[u8]>) -> Result<Request, Error> {
        self.change(|core| core.set_id(id.as_ref()))
    }

    /// Makes a reservation last this long unless it is renewed, or as long as its longest
    /// `concurrent` lease if that is longer. With neither, it lasts for a minute.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use {std::time::{Duration, UNIX_EPOCH}, tollgate_client::{ManualStore, Request}};
    /// let store = ManualStore::new(16 << 20);
    /// let job = Request::new("5/d log".parse()?).id("job-17")?.keep(Duration::from_secs(3600))?;
    /// store.limiter().hit("ann", job).await?;
    /// store.set_time(UNIX_EPOCH + Duration::from_secs(3000));
    /// assert!(store.limiter().cancel("ann", "job-17").await?);
    /// # Ok(()) }
    /// ```
    pub fn keep(self, duration: Duration) -> Result<Request, Error> {
        self.change(|core| core.set_keep_ms(millis(duration)))
    }

    /// Sets the cost on each limit that has no units of its own.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use tollgate_client::{Limiter, Request};
    /// let too_dear = Request::new("10/s".parse()?).cost(11)?;
    /// assert_eq!(Limiter::in_process().hit("ann", too_dear).await?.retry_after, None);
    /// # Ok(()) }
    /// ```
    pub fn cost(self, cost: u64) -> Result<Request, Error> {
        self.change(|core| core.set_cost(cost))
    }

    /// Denies a hit that a `leaky` limit would hold for longer than this.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use {std::time::Duration, tollgate_client::{Limiter, Request}};
    /// let limiter = Limiter::in_process();
    /// let queue = Request::new("1/h leaky burst 10".parse()?).max_wait(Duration::from_secs(3))?;
    /// assert!(limiter.hit("ann", &queue).await?.allowed);
    /// assert!(!limiter.hit("ann", &queue).await?.allowed);
    /// # Ok(()) }
    /// ```
    pub fn max_wait(self, longest_hold: Duration) -> Result<Request, Error> {
        self.change(|core| core.set_max_wait_ms(millis(longest_hold)))
    }

    /// Bans the key for `duration` once it has been denied `strikes` times `within` a time.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use {std::time::Duration, tollgate_client::{Limiter, Request}};
    /// let limiter = Limiter::in_process();
    /// let hour = Duration::from_secs(3600);
    /// let login = Request::new("1/h log".parse()?).ban_after(1, hour, hour)?;
    /// limiter.hit("ann", &login).await?;
    /// assert!(limiter.hit("ann", &login).await?.banned);
    /// # Ok(()) }
    /// ```
    pub fn ban_after(
        self,
        strikes: u64,
        within: Duration,
        duration: Duration,
    ) -> Result<Request, Error> {
        let ban = BanPolicy::new(strikes, millis(within), millis(duration))?;
        self.change(|core| {
            core.set_ban(ban);
            Ok(())
        })
    }

    /// Counts hits in this process while a key is busy, and sends them to its node on an interval.
    ///
    /// That takes the network off the path of one very hot key, at the price of exactness: in each
    /// interval, each process may use all that was left at its start. It cannot queue, ban,
    /// reserve or span keys.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use {std::time::Duration, tollgate_client::{Limiter, Request}};
    /// # let limiter = Limiter::in_process();
    /// let everybody = Request::new("50000/s token".parse()?).synced(Duration::from_millis(100))?;
    /// assert!(limiter.hit("all", &everybody).await?.allowed);
    /// # Ok(()) }
    /// ```
    pub fn synced(mut self, interval: Duration) -> Result<Request, Error> {
        if !(Duration::from_millis(1)..=Duration::from_millis(MAX_SYNC_MS)).contains(&interval) {
            return Err(Error::Setup(
                "the sync interval must be from 1 ms to 1 h".into(),
            ));
        }
        self.sync = Some(interval);
        self.checked()
    }

    /// The same request, with each limit replaced by one on the same counter.
    pub(crate) fn map_limits(&self, map: impl Fn(&Limit) -> Limit) -> Request {
        let mut mapped = self.clone();
        Arc::make_mut(&mut mapped.core).map_limits(map);
        mapped
    }

    pub(crate) fn has(&self, algorithm: Algorithm) -> bool {
        let mut limits = self.core.limits().iter();
        limits.any(|limit| limit.algorithm() == algorithm)
    }

    /// Whether it is on one key, and has nothing to do with reservations.
    pub(crate) fn is_plain(&self) -> bool {
        self.core.is_simple() && self.core.keep_ms().is_none()
    }

    /// All its keys. One may be repeated.
    pub(crate) fn keys<'a>(&'a self, first_key: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        std::iter::once(first_key).chain(self.core.other_keys())
    }

    /// Its costs on one of its keys, with no options, as a settlement takes them.
    pub(crate) fn costs_on(&self, key: &[u8], first_key: &[u8]) -> Result<Option<Request>, Error> {
        let mut costs: Option<Request> = None;
        for (index, limit) in self.core.limits().iter().enumerate() {
            let is_on_key = self.core.other_key_of(index).unwrap_or(first_key) == key;
            if !is_on_key || limit.algorithm() == Algorithm::Concurrent {
                continue;
            }
            let limit = limit.clone().with_units(self.core.cost_on(limit))?;
            costs = Some(match costs {
                Some(costs) => costs.and(limit)?,
                None => Request::new(limit),
            });
        }
        Ok(costs)
    }

    fn change(
        mut self,
        change: impl FnOnce(&mut tollgate_core::Request) -> Result<(), InvalidLimit>,
    ) -> Result<Request, Error> {
        change(Arc::make_mut(&mut self.core))?;
        self.checked()
    }

    fn checked(self) -> Result<Request, Error> {
        if self.sync.is_some() && (self.has(Algorithm::Leaky) || self.core.ban().is_some()) {
            return Err(Error::Setup(
                "a synced request cannot have a leaky limit or a ban".into(),
            ));
        }
        if self.sync.is_some() && !self.is_plain() {
            return Err(Error::Setup(
                "a synced request cannot have a concurrent limit, an id, a time to keep or another key"
                    .into(),
            ));
        }
        Ok(self)
    }
}

impl From<Limit> for Request {
    fn from(limit: Limit) -> Request {
        Request::new(limit)
    }
}

impl From<&Limit> for Request {
    fn from(limit: &Limit) -> Request {
        Request::new(limit.clone())
    }
}

impl From<&Request> for Request {
    fn from(request: &Request) -> Request {
        request.clone()
    }
}
