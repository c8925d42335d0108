//! The entry points: decide a plan, and hold the request.

use std::sync::Arc;

use tokio::time::Instant;
use tollgate_client::Limiter;
use tollgate_rules::{Plan, RequestInfo, RuleSet};

use crate::background::Background;
use crate::event::PlanOrigin;
use crate::hold::Holds;
use crate::recorder::Recorder;
use crate::store::StoreCaller;
use crate::{
    DecisionLog, Options, Refusal, ReportedCosts, TrafficCounter, Unavailable, Verdict, steps,
    suffixed, telemetry,
};

/// Decides requests.
pub struct Engine {
    store: Arc<StoreCaller>,
    holds: Holds,
    recorder: Recorder,
    counter: Option<TrafficCounter>,
}

impl Engine {
    /// An engine that counts with `limiter`. The rules' failure policies replace the limiter's own.
    ///
    /// When a caller hangs up, and a rule needs the backend's response, the engine goes on waiting for
    /// that response. It does so for up to `max_abandoned` requests at once.
    pub fn new(limiter: &Limiter, max_abandoned: usize) -> Engine {
        telemetry::describe();
        Engine {
            store: Arc::new(StoreCaller::new(limiter, Background::new(max_abandoned))),
            holds: Holds::new(),
            recorder: Recorder::default(),
            counter: None,
        }
    }

    /// An engine for a front end that never calls [`Verdict::forward`].
    pub fn without_backend(limiter: &Limiter) -> Engine {
        Engine::new(limiter, 0)
    }

    /// Logs the requests that it admits or refuses, if `log` is given.
    #[must_use]
    pub fn with_decision_log(mut self, log: Option<DecisionLog>) -> Engine {
        self.recorder.log = log;
        self
    }

    /// Counts the HTTP requests that it admits or refuses for the rules service, if `counter` is given.
    #[must_use]
    pub fn with_traffic_counter(mut self, counter: Option<TrafficCounter>) -> Engine {
        self.counter = counter;
        self
    }

    /// Plans an HTTP request, and [admits](Engine::admit) it. A verdict is given only if it may go ahead.
    pub async fn admit_request(
        &self,
        rules: &RuleSet,
        request: RequestInfo<'_>,
    ) -> Result<Verdict, Refusal> {
        self.admit_request_with(rules, request, |_| {}).await
    }

    /// As [`Engine::admit_request`]. It gives `set_held` true as a hold begins, and false as it ends.
    pub async fn admit_request_with(
        &self,
        rules: &RuleSet,
        request: RequestInfo<'_>,
        set_held: impl Fn(bool),
    ) -> Result<Verdict, Refusal> {
        let options = Options {
            keep_if_cancelled: request.is_forward_auth,
            ..Options::default()
        };
        self.plan_and_admit(rules, request, options, set_held).await
    }

    /// As [`Engine::admit_request`], for a request whose handler may report its true cost to `costs`.
    pub async fn admit_reporting_request(
        &self,
        rules: &RuleSet,
        request: RequestInfo<'_>,
        costs: ReportedCosts,
    ) -> Result<Verdict, Refusal> {
        let options = Options {
            expects_report: true,
            ..Options::default()
        };
        let mut verdict = self.plan_and_admit(rules, request, options, |_| {}).await?;
        costs.use_rules(rules);
        verdict.reported = Some(costs);
        Ok(verdict)
    }

    async fn plan_and_admit(
        &self,
        rules: &RuleSet,
        request: RequestInfo<'_>,
        options: Options,
        set_held: impl Fn(bool),
    ) -> Result<Verdict, Refusal> {
        let origin = PlanOrigin::Request(rules, &request);
        let (plan, client) = match self.counter {
            Some(_) => rules.plan_with_client(&request),
            None => (rules.plan(&request), None),
        };
        let plan = plan.map_err(|error| {
            self.recorder.not_planned(origin, error);
            let refusal = Refusal::Undecidable(error);
            if let Some(counter) = &self.counter {
                counter.count_refusal(client.as_ref(), &refusal);
            }
            refusal
        })?;
        let suffixed_steps = suffixed::steps_of(&plan);
        let result = {
            // In a block of its own, so that the future has no room for a second verdict.
            let verdict = self.admit_with(origin, plan, options, set_held).await;
            if let Some(counter) = &self.counter {
                counter.count_verdict(client.as_ref(), &verdict);
            }
            verdict.into_result()
        };
        match result {
            Err(Refusal::Denied(mut denial)) if !suffixed_steps.is_empty() => {
                // Boxed, to keep the future of every request small.
                Box::pin(suffixed::report(&self.store, &mut denial, suffixed_steps)).await;
                Err(Refusal::Denied(denial))
            }
            result => result,
        }
    }

    /// Decides a plan, holds the request for as long as its queues ask, and records the outcome.
    pub async fn admit(&self, plan: Plan, options: Options) -> Verdict {
        self.admit_with(PlanOrigin::OwnPlan, plan, options, |_| {})
            .await
    }

    async fn admit_with(
        &self,
        origin: PlanOrigin<'_>,
        plan: Plan,
        options: Options,
        set_held: impl Fn(bool),
    ) -> Verdict {
        let mut verdict = self.decide(plan, options).await;
        self.recorder.decided(origin, &verdict);
        if verdict.refusal().is_some() {
            return verdict;
        }
        if self.holds.try_hold(&verdict, set_held).await {
            self.recorder.allowed(origin, &verdict);
        } else {
            self.recorder.refused(origin, Unavailable::TooManyHeld);
            let refusal = Refusal::Unavailable(Unavailable::TooManyHeld);
            verdict = Box::pin(verdict.refuse(refusal)).await;
        }
        verdict
    }

    /// Decides a plan, with no hold. A request that is refused has cost nothing under any rule.
    pub async fn decide(&self, plan: Plan, options: Options) -> Verdict {
        let store = self.store.clone();
        let decide = async move {
            let taken = steps::take_all(&store, plan.steps, plan.instances, options).await;
            let refusal = steps::refusal_of(&taken, plan.ietf_headers);
            let verdict = Verdict::new(store, taken, options, plan.ietf_headers);
            match refusal {
                // Boxed, to keep the future of every request small.
                Some(refusal) => Box::pin(verdict.refuse(refusal)).await,
                None => verdict,
            }
        };
        // A hit that is on its way cannot be given back until its reply says that it was counted.
        self.store.background.finish_on_drop(decide).await
    }

    /// Waits for the background work until `deadline`, and then sends the hits of `sync` rules and
    /// the last lines of the decision log.
    pub async fn shut_down(&self, deadline: Instant) {
        self.store.shut_down(deadline).await;
        if let Some(log) = &self.recorder.log {
            log.flush().await;
        }
    }
}
