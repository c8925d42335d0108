//! A gate's rules in one process, from its start until they have first been loaded and after.
//!
//! An application must start while the rules service is down, and a worker that is forked while the
//! rules file is faulty must go on with its parent's rules. So the first load is tried until it works.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use tollgate_client::FailurePolicy;
use tollgate_engine::TrafficCounter;
use tollgate_engine::source::ServiceError;
use tollgate_net::LogThrottle;
use tollgate_rules::RuleSet;

use super::source::{LoadedRules, RulesSource};
use crate::Error;
use crate::driver::Driver;

/// How long after the start requests wait for the first try. It is longer than the wait for a frozen
/// service, after which a copy on disk is used.
const START_TIMEOUT: Duration = Duration::from_secs(3);
/// The same for a forked process, which has its parent's rules. They are as old as the fork.
const RESTART_TIMEOUT: Duration = Duration::from_millis(100);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct RulesLoader {
    loaded: Arc<OnceLock<LoadedRules>>,
    /// The parent process's rules.
    inherited: Option<Arc<RuleSet>>,
    loading: Option<Loading>,
}

struct Loading {
    /// It is `None` until a try has ended. A service that cannot be reached is no error.
    last_try: watch::Receiver<Option<Result<(), Error>>>,
    deadline: Instant,
    _task: AbortOnDropHandle<()>,
}

impl RulesLoader {
    /// Loads the rules at once, unless they are the service's.
    pub(super) fn start(
        source: &RulesSource,
        policy: FailurePolicy,
        counter: Option<TrafficCounter>,
    ) -> Result<RulesLoader, Error> {
        if let RulesSource::Service(service) = source {
            service.check().map_err(Error::invalid)?;
            return RulesLoader::load_in_background(source.clone(), policy, counter, None);
        }
        let result = source.load(policy, counter).now_or_never();
        let loaded = result.expect("only the service makes a load wait");
        Ok(RulesLoader {
            loaded: Arc::new(OnceLock::from(loaded.map_err(Error::invalid)?)),
            inherited: None,
            loading: None,
        })
    }

    /// The loader for a child of this one's process.
    pub(super) fn restart(
        &self,
        source: &RulesSource,
        policy: FailurePolicy,
        counter: Option<TrafficCounter>,
    ) -> Result<RulesLoader, Error> {
        RulesLoader::load_in_background(source.clone(), policy, counter, self.latest())
    }

    /// Waits for the first try, and fails if trying again is unlikely to help.
    pub(super) async fn ready(&self) -> Result<(), Error> {
        let Some(loading) = &self.loading else {
            return Ok(());
        };
        let mut last_try = loading.last_try.clone();
        let _ = timeout_at(loading.deadline, last_try.wait_for(Option::is_some)).await;
        last_try.borrow().clone().unwrap_or(Ok(()))
    }

    /// The rules in force, or `None` if there have never been any.
    pub(super) async fn current(&self) -> Option<Arc<RuleSet>> {
        if self.loaded.get().is_none() {
            // The task has logged any fault.
            let _ = self.ready().await;
        }
        self.latest()
    }

    /// The same, without waiting for the first try.
    pub(super) fn latest(&self) -> Option<Arc<RuleSet>> {
        match self.loaded.get() {
            Some(loaded) => Some(loaded.live.current()),
            None => self.inherited.clone(),
        }
    }

    fn load_in_background(
        source: RulesSource,
        policy: FailurePolicy,
        counter: Option<TrafficCounter>,
        inherited: Option<Arc<RuleSet>>,
    ) -> Result<RulesLoader, Error> {
        let (timeout, consequence) = match inherited {
            Some(_) => (RESTART_TIMEOUT, "the parent process's rules stay in force"),
            None => (START_TIMEOUT, "there are no rules yet"),
        };
        let loaded = Arc::new(OnceLock::new());
        let slot = loaded.clone();
        let (tried, last_try) = watch::channel(None);
        let task = Driver::for_rules()?.spawn(async move {
            let rules = loop {
                match source.load(policy, counter.clone()).await {
                    Ok(rules) => break rules,
                    Err(error) => tried.send_replace(Some(report(error, consequence))),
                };
                sleep(RETRY_INTERVAL).await;
            };
            slot.get_or_init(|| rules);
            tried.send_replace(Some(Ok(())));
        });
        let loading = Loading {
            last_try,
            deadline: Instant::now() + timeout,
            _task: AbortOnDropHandle::new(task),
        };
        Ok(RulesLoader {
            loaded,
            inherited,
            loading: Some(loading),
        })
    }
}

/// Logs a try that failed, and gives it as an error if somebody has to mend it.
fn report(error: ServiceError, consequence: &str) -> Result<(), Error> {
    static LOG: LogThrottle = LogThrottle::new();
    LOG.error(format_args!("{error}; {consequence}"));
    match error {
        ServiceError::Unreachable { .. } => Ok(()),
        ServiceError::Refused(_) => Err(Error::Refused(error.to_string())),
        _ => Err(Error::invalid(error)),
    }
}
