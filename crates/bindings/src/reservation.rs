//! A reservation that a host holds.

use std::fmt;
use std::sync::Arc;

use tokio::sync::Mutex;
use tollgate_client::{Decision, LimitStatus, Request};

use crate::driver::Driver;
use crate::process::ProcessBound;
use crate::{Call, Error, Outcome};

/// It is `None` once it has been ended.
type Guard = Mutex<Option<tollgate_client::Reservation>>;

/// See [`tollgate_client::Reservation`]. Each call gives an [`Outcome::Flag`]: whether it was held.
pub struct Reservation {
    decision: Decision,
    limits: Vec<LimitStatus>,
    id: Vec<u8>,
    guard: Arc<ProcessBound<Guard>>,
}

impl Reservation {
    pub(crate) fn new(
        mut guard: tollgate_client::Reservation,
        driver: &'static Driver,
    ) -> Reservation {
        guard.set_cancel_on_drop(true);
        Reservation {
            decision: guard.decision(),
            limits: guard.limits().to_vec(),
            id: guard.id().to_vec(),
            guard: Arc::new(ProcessBound::new(Mutex::new(Some(guard)), driver)),
        }
    }

    /// Says that the application has it. A drop then settles it. Until then a drop cancels it, so
    /// that a caller who gave up as the result came pays nothing.
    pub fn hand_over(&self) {
        if let Ok(mut guard) = self.guard.try_lock()
            && let Some(guard) = &mut *guard
        {
            guard.set_cancel_on_drop(false);
        }
    }

    /// Whether the request may go ahead.
    pub fn decision(&self) -> Decision {
        self.decision
    }

    /// How each limit stood at the hit.
    pub fn limits(&self) -> &[LimitStatus] {
        &self.limits
    }

    /// Its id.
    pub fn id(&self) -> &[u8] {
        &self.id
    }

    /// Ends it, at its true costs if they are given.
    pub fn settle(&self, true_costs: Option<Request>) -> Call {
        self.call(|guard| async move {
            let Some(guard) = guard.lock().await.take() else {
                return Ok(false);
            };
            match true_costs {
                Some(costs) => guard.settle_with(costs).await,
                None => guard.settle().await,
            }
        })
    }

    /// Ends it, and gives everything back.
    pub fn cancel(&self) -> Call {
        self.call(|guard| async move {
            let Some(guard) = guard.lock().await.take() else {
                return Ok(false);
            };
            guard.cancel().await
        })
    }

    /// Renews it now.
    pub fn renew(&self) -> Call {
        self.call(|guard| async move {
            match &*guard.lock().await {
                Some(guard) => guard.renew().await,
                None => Ok(false),
            }
        })
    }

    fn call<F>(&self, work: impl FnOnce(Arc<ProcessBound<Guard>>) -> F) -> Call
    where
        F: Future<Output = Result<bool, tollgate_client::Error>> + Send + 'static,
    {
        let driver = self.guard.driver();
        if driver.is_inherited() {
            return Call::failed(Error::inherited());
        }
        let work = work(self.guard.clone());
        Call::new(driver, async move { Ok(Outcome::Flag(work.await?)) })
    }
}

impl fmt::Debug for Reservation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservation")
            .field("decision", &self.decision)
            .finish_non_exhaustive()
    }
}
