//! The engine and its rules, for a host's HTTP middleware.

mod exchange;
mod headers;
mod limit_rule;
mod loader;
mod messages;
mod source;

use std::sync::Arc;

use tollgate_client::FailurePolicy;
use tollgate_engine::{Engine, TrafficCounter};

pub use self::exchange::Exchange;
pub use self::headers::{Header, HeaderChanges};
pub use self::limit_rule::LimitRule;
use self::loader::RulesLoader;
use self::messages::RequestHead;
pub use self::messages::{Admission, HttpRequest, HttpResponse, ResponsePlan};
pub use self::source::{RulesSource, ServiceSettings};
use crate::process::{PerProcess, ProcessBound};
use crate::{Call, Error, Limiter, Outcome};

/// Applies rules to HTTP requests. It works after a fork.
pub struct Gate {
    limiter: Limiter,
    source: RulesSource,
    running: PerProcess<RunningGate>,
}

/// What a gate has in each process.
struct RunningGate {
    engine: Engine,
    rules: RulesLoader,
    /// Whether requests are refused while there have never been rules.
    fails_closed: bool,
}

impl Gate {
    /// It reads a rules file at once, and fails if that is faulty. It never waits for the network.
    pub fn new(limiter: &Limiter, source: RulesSource) -> Result<Gate, Error> {
        let source = source.with_absolute_paths()?;
        let running = PerProcess::new(|| {
            let counter = source.traffic_counter();
            let rules = RulesLoader::start(&source, limiter.policy(), counter.clone())?;
            RunningGate::new(limiter, rules, counter)
        })?;
        Ok(Gate {
            limiter: limiter.clone(),
            source,
            running,
        })
    }

    /// Waits up to 3 s for the rules service, and fails if that refuses this gate or has unusable
    /// rules. One that cannot be reached is logged, and tried again. Gives [`Outcome::Done`].
    pub fn ready(&self) -> Call {
        match self.running() {
            Ok(running) => Call::new(running.driver(), async move {
                running.rules.ready().await?;
                Ok(Outcome::Done)
            }),
            Err(error) => Call::failed(error),
        }
    }

    /// Takes a request, which is yet to be [admitted](Exchange::admit).
    pub fn begin(&self, request: HttpRequest) -> Result<Exchange, Error> {
        Ok(Exchange::new(self.running()?, request))
    }

    /// Whether the rules' `trusted_proxies` has this [peer](HttpRequest::peer), so that a host need
    /// not find the caller's address itself.
    pub fn trusts_peer(&self, peer: Option<String>) -> Result<bool, Error> {
        let head = RequestHead::new(HttpRequest {
            peer,
            ..HttpRequest::default()
        });
        let rules = self.running()?.rules.latest();
        Ok(rules.is_some_and(|rules| rules.trusts_peer(&head.info(None))))
    }

    fn running(&self) -> Result<Arc<ProcessBound<RunningGate>>, Error> {
        self.running.get(|parent| {
            let counter = self.source.traffic_counter();
            let policy = self.limiter.policy();
            let rules = parent
                .rules
                .restart(&self.source, policy, counter.clone())?;
            RunningGate::new(&self.limiter, rules, counter)
        })
    }
}

impl RunningGate {
    fn new(
        limiter: &Limiter,
        rules: RulesLoader,
        counter: Option<TrafficCounter>,
    ) -> Result<RunningGate, Error> {
        let engine = Engine::without_backend(&*limiter.client()?).with_traffic_counter(counter);
        Ok(RunningGate {
            engine,
            rules,
            fails_closed: limiter.policy() == FailurePolicy::Closed,
        })
    }
}
