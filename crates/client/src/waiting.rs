//! Calls that wait for their turn.

use std::time::Duration;

use tokio::time::{Instant, sleep};
use tollgate_core::{Algorithm, MAX_DURATION_MS};

use crate::{Decision, Error, Limiter, Request, Reservation, Source};

/// Each wait grows by up to a tenth, and by no more than this.
const MAX_JITTER: Duration = Duration::from_secs(1);
/// A place usually comes free long before its lease lapses, so a `concurrent` limit is polled.
const FIRST_POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);

impl Limiter {
    /// Hits until a hit passes, and sleeps out its hold: for workers that would rather queue than fail.
    ///
    /// It gives the denial as soon as it is plain that `patience` is not enough, or if the policy
    /// failed closed. Retries are jittered. A full `concurrent` limit is polled every 10 to 250 ms.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use {std::time::Duration, tollgate_client::{Limit, Limiter}};
    /// let limiter = Limiter::in_process();
    /// let limit: Limit = "1/10ms token".parse()?;
    /// for _job in 0..3 {
    ///     assert!(limiter.until_allowed("partner-api", &limit, Duration::from_secs(30)).await?.allowed);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn until_allowed(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
        patience: Duration,
    ) -> Result<Decision, Error> {
        let mut waiter = Waiter::new(request.into(), patience);
        loop {
            let mut decision = self.hit(key.as_ref(), waiter.next_request()?).await?;
            if let Some(pause) = waiter.pause_after(decision) {
                sleep(pause).await;
                continue;
            }
            if !decision.hold.is_zero() {
                sleep(decision.hold).await;
                decision.hold = Duration::ZERO;
            }
            return Ok(decision);
        }
    }

    /// [Reserves](Limiter::reserve), and waits as [`until_allowed`](Limiter::until_allowed) does.
    /// If the future is dropped during a hold, everything is given back.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), tollgate_client::Error> {
    /// # use {std::time::Duration, tollgate_client::{Limit, Limiter}};
    /// let limiter = Limiter::in_process();
    /// let one_at_a_time: Limit = "1 concurrent".parse()?;
    /// let first = limiter.reserve("partner-api", &one_at_a_time).await?;
    /// tokio::spawn(async move { drop(first) });
    ///
    /// let second = limiter.until_reserved("partner-api", &one_at_a_time, Duration::from_secs(20)).await?;
    /// assert!(second.decision().allowed);
    /// # Ok(()) }
    /// ```
    pub async fn until_reserved(
        &self,
        key: impl AsRef<[u8]>,
        request: impl Into<Request>,
        patience: Duration,
    ) -> Result<Reservation, Error> {
        let mut waiter = Waiter::new(request.into(), patience);
        loop {
            let mut reservation = self.reserve(key.as_ref(), waiter.next_request()?).await?;
            let decision = reservation.decision();
            if let Some(pause) = waiter.pause_after(decision) {
                sleep(pause).await;
                continue;
            }
            if !decision.hold.is_zero() {
                reservation.set_cancel_on_drop(true);
                sleep(decision.hold).await;
                reservation.set_cancel_on_drop(false);
                reservation.clear_hold();
            }
            return Ok(reservation);
        }
    }
}

struct Waiter {
    request: Request,
    deadline: Instant,
    poll_interval: Duration,
}

impl Waiter {
    fn new(request: Request, patience: Duration) -> Waiter {
        Waiter {
            request,
            deadline: Instant::now() + patience.min(Duration::from_millis(MAX_DURATION_MS)),
            poll_interval: FIRST_POLL_INTERVAL,
        }
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    fn next_request(&self) -> Result<Request, Error> {
        let request = self.request.clone();
        if !request.has(Algorithm::Leaky) {
            return Ok(request);
        }
        // A place in the queue that could not be waited for would be taken from somebody else.
        let max_wait_ms = request.core.max_wait_ms().unwrap_or(u64::MAX);
        request.max_wait(Duration::from_millis(max_wait_ms).min(self.time_left()))
    }

    /// How long to sleep before the next try, or `None` if this decision is the last.
    fn pause_after(&mut self, decision: Decision) -> Option<Duration> {
        let mut wait = decision.retry_after?;
        let denying = &self.request.core.limits()[decision.which];
        if denying.algorithm() == Algorithm::Concurrent && !decision.banned {
            wait = wait.min(self.poll_interval);
            self.poll_interval = (self.poll_interval * 2).min(MAX_POLL_INTERVAL);
        }
        if wait >= self.time_left() || decision.source == Source::FailedClosed {
            return None;
        }
        let jitter = (wait / 10).min(MAX_JITTER).mul_f64(fastrand::f64());
        Some((wait + jitter).min(self.time_left()))
    }
}
