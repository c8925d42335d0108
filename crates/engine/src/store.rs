//! Calls to the store, and the failure policy for those that fail.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use tollgate_client::{Decision, Error, FailurePolicy, InvalidLimit, Limiter, Request, Source};
use tollgate_core::Operation;
use tollgate_rules::{OnFailure, Part, Step};

use crate::background::Background;
use crate::telemetry::{self, RuleOutcome};
use crate::{TakenStep, Unavailable};

/// What is the same for all the calls that one request makes.
#[derive(Clone, Copy)]
pub(crate) struct StoreSettings {
    /// What the `local` policy divides limits by.
    pub(crate) instances: u32,
    pub(crate) count_denied: bool,
    pub(crate) keep_if_cancelled: bool,
    pub(crate) deadline: Option<Instant>,
}

/// A charge or a refund that follows a hit.
pub(crate) struct Correction {
    pub(crate) operation: Operation,
    pub(crate) request: Request,
}

pub(crate) struct StoreCaller {
    /// It has no failure policy, since each rule has its own.
    limiter: Limiter,
    pub(crate) background: Background,
}

impl StoreCaller {
    pub(crate) fn new(limiter: &Limiter, background: Background) -> StoreCaller {
        StoreCaller {
            limiter: limiter.without_fallback(),
            background,
        }
    }

    /// Sends a step to the store. If that fails, the step's failure policy answers.
    pub(crate) async fn take_step(
        &self,
        step: Step,
        request: Request,
        settings: StoreSettings,
    ) -> TakenStep {
        let started = std::time::Instant::now();
        let answer = {
            let call = pin!(call(
                &self.limiter,
                step.operation,
                step.key.as_str(),
                &request
            ));
            by_deadline(settings.deadline, call).await
        };
        telemetry::store_called(&answer, started);
        let taken = match answer {
            Ok(decision) => TakenStep::new(step, request, Ok(decision)),
            // Failing open here would let a client off by visiting enough routes.
            Err(Error::Invalid(InvalidLimit::TooManyCounters)) => {
                TakenStep::new(step, request, Err(Unavailable::TooManyCounters))
            }
            Err(error) => {
                telemetry::store_failed(&error);
                // Boxed, to keep the future of every request small.
                Box::pin(self.fall_back(step, settings.instances)).await
            }
        };
        if settings.count_denied
            && taken.step.operation == Operation::Hit
            && taken.denial().is_some()
        {
            let charge = Correction {
                operation: Operation::Charge,
                request: taken.request.clone(),
            };
            self.correct(&taken, charge, settings).await;
        }
        taken
    }

    /// Corrects the count where the step was counted, and says whether that is done. If the store is
    /// down, the first charge stands. The call is made even if its future is dropped unpolled.
    pub(crate) fn correct<'a>(
        &'a self,
        taken: &TakenStep,
        correction: Correction,
        settings: StoreSettings,
    ) -> impl Future<Output = bool> + use<'a> {
        let limiter = match taken.answer.map(|decision| decision.source) {
            Ok(Source::FailedLocal) => self
                .limiter
                .policy_only(policy_for(OnFailure::Local, settings.instances)),
            _ => self.limiter.clone(),
        };
        let key = taken.step.key.clone();
        let correct = async move {
            call(
                &limiter,
                correction.operation,
                key.as_str(),
                &correction.request,
            )
            .await
            .inspect_err(telemetry::store_failed)
        };
        let correct = self.background.finish_on_drop(correct);
        async move { by_deadline(settings.deadline, correct).await.is_ok() }
    }

    pub(crate) fn recent_denial(&self, step: &Step, request: &Request) -> Option<Decision> {
        self.limiter.recent_denial(step.key.as_str(), request)
    }

    pub(crate) async fn peek(&self, step: &Step, request: &Request) -> Option<Decision> {
        self.limiter.peek(step.key.as_str(), request).await.ok()
    }

    pub(crate) async fn shut_down(&self, deadline: Instant) {
        self.background.wait_until(deadline).await;
        self.limiter.flush().await;
    }

    /// Rules that share a key may differ in their policy, and the strictest decides.
    async fn fall_back(&self, mut step: Step, instances: u32) -> TakenStep {
        let policy = strictest_policy(&step);
        telemetry::fell_back(policy);
        match policy {
            OnFailure::Open => telemetry::count_step(&step, RuleOutcome::FailedOpen),
            OnFailure::Closed => telemetry::count_step(&step, RuleOutcome::FailedClosed),
            OnFailure::Local => {
                // The rules that fail open are not counted.
                let is_open = |part: &mut Part| part.rule.on_failure != policy;
                for part in step.parts.extract_if(.., is_open) {
                    telemetry::count_rule(&part.rule, RuleOutcome::FailedOpen);
                }
            }
        }
        let limiter = self.limiter.policy_only(policy_for(policy, instances));
        let request = request_for(&step);
        let answer = match call(&limiter, step.operation, step.key.as_str(), &request).await {
            Ok(decision) if decision.source != Source::FailedClosed => Ok(decision),
            Ok(_) | Err(_) => Err(Unavailable::StoreDown),
        };
        TakenStep::new(step, request, answer)
    }
}

/// The client's request for a step.
pub(crate) fn request_for(step: &Step) -> Request {
    build_request(step).expect("the rules were checked when they were compiled")
}

fn build_request(step: &Step) -> Result<Request, Error> {
    let mut limits = step
        .limits()
        .map(|(limit, part)| limit.clone().with_units(part.cost));
    let mut request = Request::new(limits.next().expect("a step has a limit")?);
    for limit in limits {
        request = request.and(limit?)?;
    }
    if let Some(max_wait) = step.max_wait() {
        request = request.max_wait(max_wait)?;
    }
    if let Some(ban) = step.ban() {
        let within = Duration::from_millis(ban.within_ms());
        let duration = Duration::from_millis(ban.duration_ms());
        request = request.ban_after(ban.strikes(), within, duration)?;
    }
    if let Some(interval) = step.sync() {
        request = request.synced(interval)?;
    }
    Ok(request)
}

async fn call(
    limiter: &Limiter,
    operation: Operation,
    key: &str,
    request: &Request,
) -> Result<Decision, Error> {
    match operation {
        Operation::Hit => limiter.hit(key, request).await,
        Operation::Peek => limiter.peek(key, request).await,
        Operation::Charge => limiter.charge(key, request).await,
        Operation::Refund => limiter.refund(key, request).await,
    }
}

/// `call` is `Unpin`, so it is a pointer, and this future does not hold two copies of a large one.
async fn by_deadline(
    deadline: Option<Instant>,
    call: impl Future<Output = Result<Decision, Error>> + Unpin,
) -> Result<Decision, Error> {
    match deadline {
        Some(deadline) => timeout_at(deadline, call)
            .await
            .unwrap_or(Err(Error::Unavailable)),
        None => call.await,
    }
}

fn strictest_policy(step: &Step) -> OnFailure {
    let has = |policy| step.parts.iter().any(|part| part.rule.on_failure == policy);
    if has(OnFailure::Closed) {
        OnFailure::Closed
    } else if has(OnFailure::Local) {
        OnFailure::Local
    } else {
        OnFailure::Open
    }
}

fn policy_for(on_failure: OnFailure, instances: u32) -> FailurePolicy {
    match on_failure {
        OnFailure::Open => FailurePolicy::Open,
        OnFailure::Closed => FailurePolicy::Closed,
        OnFailure::Local => FailurePolicy::Local { instances },
    }
}
