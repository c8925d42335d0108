//! Calls to the store, and the failure policy for those that fail.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use tollgate_client::{Decision, Error, FailurePolicy, InvalidLimit, Limiter, Request, Source};
use tollgate_core::Operation;
use tollgate_net::LogThrottle;
use tollgate_rules::{OnFailure, Part, Step};

use crate::background::Background;
use crate::event::Outcome;
use crate::pending::{CallKind, PendingStep, call, send};
use crate::recent::{DeniedKeys, RecentEvent};
use crate::store_requests::{request_for, suits_old_nodes};
use crate::taken::Reply;
use crate::telemetry;
use crate::{Options, TakenStep, Unavailable};

/// How long plain hits stand in for reservations, once a node has proved too old for those.
const OLD_NODE_MEMORY: Duration = Duration::from_secs(10);

pub(crate) struct StoreCaller {
    /// It has no failure policy, since each rule has its own.
    limiter: Limiter,
    met_old_node: RecentEvent,
    pub(crate) denied_keys: DeniedKeys,
    pub(crate) background: Background,
}

impl StoreCaller {
    pub(crate) fn new(limiter: &Limiter, background: Background) -> StoreCaller {
        StoreCaller {
            limiter: limiter.without_fallback(),
            met_old_node: RecentEvent::new(OLD_NODE_MEMORY),
            denied_keys: DeniedKeys::new(),
            background,
        }
    }

    /// Sends a step to the store. If that fails, the step's failure policy answers.
    pub(crate) async fn take_step(&self, mut pending: PendingStep, options: Options) -> TakenStep {
        if pending.kind != CallKind::Plain
            && !pending.step.holds_places()
            && self.met_old_node.is_recent()
        {
            pending.kind = CallKind::Plain;
        }
        let started = std::time::Instant::now();
        let reply = by_deadline(options.deadline, pin!(send(&self.limiter, &pending))).await;
        let answered_at = std::time::Instant::now();
        let source = reply.as_ref().ok().map(|reply| reply.decision.source);
        telemetry::store_called(source, answered_at - started);
        let taken = match reply {
            Ok(reply) => TakenStep::answered(pending.step, pending.request, reply, answered_at),
            // Boxed, to keep the future of every request small.
            Err(error) => Box::pin(self.recover(pending, error, options)).await,
        };
        if options.count_denied
            && taken.step.operation == Operation::Hit
            && taken.denial().is_some()
        {
            let request = taken.request.clone();
            self.correct(&taken, Operation::Charge, request, options)
                .await;
        }
        taken
    }

    /// Rules that share a key may differ in their policy, and the strictest decides.
    pub(crate) async fn fall_back(&self, mut pending: PendingStep) -> TakenStep {
        let step = &mut pending.step;
        let on_failure = strictest_policy(step.parts.iter());
        telemetry::fell_back(on_failure);
        match on_failure {
            OnFailure::Open => telemetry::count_step(step, Outcome::FailedOpen),
            OnFailure::Closed => telemetry::count_step(step, Outcome::FailedClosed),
            OnFailure::Local => {
                // The rules that fail open are not counted.
                let is_open = |part: &mut Part| part.rule.on_failure != on_failure;
                for part in step.parts.extract_if(.., is_open) {
                    telemetry::count_rule(&part.rule, Outcome::FailedOpen);
                }
                pending.request = request_for(step);
            }
        }
        let policy = policy_for(on_failure, pending.instances);
        let mut taken = match send(&self.limiter.policy_only(policy), &pending).await {
            Ok(reply) if reply.decision.source != Source::FailedClosed => pending.answered(reply),
            Ok(_) | Err(_) => pending.unavailable(Unavailable::StoreDown),
        };
        taken.policy = Some(policy);
        taken
    }

    /// Charges or refunds where the step was counted, and gives the reply. If the store is down, the
    /// first charge stands. The call is made even if its future is dropped unpolled.
    pub(crate) fn correct<'a>(
        &'a self,
        taken: &TakenStep,
        operation: Operation,
        request: Request,
        options: Options,
    ) -> impl Future<Output = Option<Decision>> + use<'a> {
        let limiter = self.limiter_of(taken);
        let key = taken.step.key.clone();
        let correct = async move {
            call(&limiter, operation, key.as_str(), &request)
                .await
                .inspect_err(telemetry::store_failed)
        };
        let correct = self.background.finish_on_drop(correct);
        async move { by_deadline(options.deadline, correct).await.ok() }
    }

    /// The limiter whose store counted a step.
    pub(crate) fn limiter_of(&self, taken: &TakenStep) -> Limiter {
        match taken.policy {
            Some(policy) => self.limiter.policy_only(policy),
            None => self.limiter.clone(),
        }
    }

    pub(crate) fn recent_denial(&self, pending: &PendingStep) -> Option<Decision> {
        self.limiter
            .recent_denial(pending.step.key.as_str(), &pending.request)
    }

    pub(crate) async fn peek(&self, pending: &PendingStep) -> Option<Reply> {
        let key = pending.step.key.as_str();
        if !pending.needs_every_status() {
            let decision = self.limiter.peek(key, &pending.request).await;
            return decision.ok().map(Reply::from);
        }
        let full = self.limiter.peek_all(key, &pending.request).await;
        full.ok().map(Reply::from)
    }

    pub(crate) async fn shut_down(&self, deadline: Instant) {
        self.background.wait_until(deadline).await;
        self.limiter.flush().await;
    }

    /// Answers a step that the store has failed or refused.
    async fn recover(
        &self,
        mut pending: PendingStep,
        mut error: Error,
        options: Options,
    ) -> TakenStep {
        if self.reduce_to_plain_hit(&mut pending, &error) {
            let reply = by_deadline(options.deadline, pin!(send(&self.limiter, &pending))).await;
            match reply {
                Ok(reply) => return pending.answered(reply),
                Err(second_error) => error = second_error,
            }
        }
        match error {
            // Failing open here would let a client off by visiting enough routes.
            Error::Invalid(InvalidLimit::TooManyCounters) => {
                pending.unavailable(Unavailable::TooManyCounters)
            }
            Error::Invalid(InvalidLimit::TooManyReservations) => {
                pending.unavailable(Unavailable::TooManyInFlight)
            }
            error => {
                telemetry::store_failed(&error);
                let mut taken = self.fall_back(pending).await;
                taken.found_store_down = error == Error::Unavailable;
                taken
            }
        }
    }

    /// If the store cannot reserve a step, or does not know some of its limits, this makes a plain
    /// hit of what the store can still count. It says whether there is one to send.
    fn reduce_to_plain_hit(&self, pending: &mut PendingStep, error: &Error) -> bool {
        static OLD_NODE_LOG: LogThrottle = LogThrottle::new();
        static FULL_KEY_LOG: LogThrottle = LogThrottle::new();
        const CONSEQUENCE: &str = "costs are corrected by charges and refunds meanwhile";
        match error {
            Error::UpgradeNeeded(_) => {
                let has_new_limits = !pending
                    .step
                    .limits()
                    .all(|(limit, _)| suits_old_nodes(limit));
                if has_new_limits {
                    if !remove_new_limits(&mut pending.step) {
                        return false;
                    }
                    telemetry::store_failed(error);
                    pending.request = request_for(&pending.step);
                } else {
                    self.met_old_node.record();
                    OLD_NODE_LOG.warn(format_args!(
                        "{error}; {CONSEQUENCE}, and a `header_suffix` may be left out"
                    ));
                }
            }
            Error::Invalid(InvalidLimit::TooManyReservations) => {
                if pending.step.holds_places() {
                    FULL_KEY_LOG.error(format_args!("{error}; further requests get 503"));
                    return false;
                }
                FULL_KEY_LOG.error(format_args!("{error}; {CONSEQUENCE}"));
            }
            _ => return false,
        }
        pending.kind = CallKind::Plain;
        true
    }
}

/// Takes off the limits that an old node does not know, so that they do not turn off the others on
/// their key. It does so only if their rules fail open and others remain, and says whether it did.
fn remove_new_limits(step: &mut Step) -> bool {
    let has_new_limit = |part: &&Part| !part.limits.iter().all(suits_old_nodes);
    if strictest_policy(step.parts.iter().filter(has_new_limit)) != OnFailure::Open
        || !step.limits().any(|(limit, _)| suits_old_nodes(limit))
    {
        return false;
    }
    telemetry::fell_back(OnFailure::Open);
    for part in &mut step.parts {
        part.limits.retain(suits_old_nodes);
    }
    for part in step.parts.extract_if(.., |part| part.limits.is_empty()) {
        telemetry::count_rule(&part.rule, Outcome::FailedOpen);
    }
    true
}

/// `call` is `Unpin`, so it is a pointer, and this future does not hold two copies of a large one.
async fn by_deadline<T>(
    deadline: Option<Instant>,
    call: impl Future<Output = Result<T, Error>> + Unpin,
) -> Result<T, Error> {
    match deadline {
        Some(deadline) => timeout_at(deadline, call)
            .await
            .unwrap_or(Err(Error::Unavailable)),
        None => call.await,
    }
}

fn strictest_policy<'a>(parts: impl Iterator<Item = &'a Part>) -> OnFailure {
    let mut strictest = OnFailure::Open;
    for part in parts {
        match part.rule.on_failure {
            OnFailure::Closed => return OnFailure::Closed,
            OnFailure::Local => strictest = OnFailure::Local,
            OnFailure::Open => {}
        }
    }
    strictest
}

fn policy_for(on_failure: OnFailure, instances: u32) -> FailurePolicy {
    match on_failure {
        OnFailure::Open => FailurePolicy::Open,
        OnFailure::Closed => FailurePolicy::Closed,
        OnFailure::Local => FailurePolicy::Local { instances },
    }
}
