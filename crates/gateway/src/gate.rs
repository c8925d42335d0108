//! The one decision function that every front end calls.

use std::time::Duration;

use tokio::sync::Semaphore;
use tollgate_client::{Decision, Error, InvalidLimit, Limiter, Request, Source};
use tollgate_core::Operation;
use tollgate_rules::{OnFailure, Plan, RequestInfo, RuleSet, Step};

use crate::calls::Calls;
use crate::pass::{Charge, Pass, request_for};
use crate::verdict::{Refusal, Standing};
use crate::{Rules, telemetry};

/// The most requests that leaky limits hold at once.
const MAX_HELD: usize = 10_000;

pub(crate) struct Gate {
    pub(crate) rules: Rules,
    pub(crate) limiter: Limiter,
    holding: Semaphore,
}

/// How one step ended.
enum Outcome {
    Counted(Charge),
    Denied(Standing),
    /// Let through by the `open` policy.
    Uncounted,
    Unavailable(&'static str),
}

/// Never is the longest wait.
fn wait_of(decision: &Decision) -> Duration {
    decision.retry_after.unwrap_or(Duration::MAX)
}

fn is_shadow(step: &Step) -> bool {
    step.parts[0].rule.shadow
}

impl Gate {
    pub(crate) fn new(rules: Rules, limiter: Limiter) -> Gate {
        telemetry::describe();
        Gate {
            rules,
            limiter,
            holding: Semaphore::new(MAX_HELD),
        }
    }

    /// Decides a request, and holds it for as long as its queues ask. A request that is refused has
    /// cost nothing under any rule.
    pub(crate) async fn check(
        &self,
        rules: &RuleSet,
        facts: RequestInfo<'_>,
    ) -> Result<Pass, Refusal> {
        let plan = rules.plan(&facts).map_err(Refusal::Undecidable)?;
        let decided = self.decide(plan).await;
        if let Err(Refusal::Denied(standing)) = &decided {
            telemetry::decided(
                &standing.rule.name,
                if standing.decision.banned {
                    "banned"
                } else {
                    "denied"
                },
            );
        }
        let pass = decided?;
        pass.shadow_denials
            .iter()
            .for_each(|standing| telemetry::decided(&standing.rule.name, "shadow_denied"));
        let hold = pass
            .enforced()
            .map(|charge| charge.decision.hold)
            .max()
            .unwrap_or_default();
        if !hold.is_zero() && !self.hold(hold).await {
            pass.cancel(&self.limiter).await;
            return Err(Refusal::Unavailable("too many requests are queued"));
        }
        let parts = pass.charges.iter().flat_map(|charge| &charge.step.parts);
        parts.for_each(|part| telemetry::decided(&part.rule.name, "allowed"));
        Ok(pass)
    }

    /// Takes a plan's steps, and gives back what they cost if one refuses.
    pub(crate) async fn decide(&self, mut plan: Plan) -> Result<Pass, Refusal> {
        let steps = std::mem::take(&mut plan.steps);
        let rules = &plan;
        let steps: Vec<_> = steps
            .into_iter()
            .map(|step| (request_for(&step), step))
            .collect();
        if let Some(standing) = self.recent_denial(&steps, rules) {
            return Err(Refusal::Denied(standing.into()));
        }
        let mut pass = Pass {
            ietf_headers: rules.ietf_headers,
            ..Pass::default()
        };
        let mut steps = steps.into_iter();
        while let Some((request, step)) = steps.next() {
            let shadow = is_shadow(&step);
            let refusal = match self.take(step, &request, rules).await {
                Outcome::Counted(charge) => {
                    pass.charges.push(charge);
                    continue;
                }
                Outcome::Denied(standing) if shadow => {
                    pass.shadow_denials.push(standing);
                    continue;
                }
                Outcome::Denied(standing) => {
                    Refusal::Denied(self.longest_denial(standing, steps).await.into())
                }
                Outcome::Unavailable(why) if !shadow => Refusal::Unavailable(why),
                Outcome::Unavailable(_) | Outcome::Uncounted => continue,
            };
            pass.cancel(&self.limiter).await;
            return Err(refusal);
        }
        Ok(pass)
    }

    /// Spares the earlier steps a charge and a refund when a later one is known to deny.
    fn recent_denial(&self, steps: &[(Request, Step)], rules: &Plan) -> Option<Standing> {
        let enforced = steps
            .iter()
            .filter(|(_, step)| steps.len() > 1 && !is_shadow(step));
        let denials = enforced.filter_map(|(request, step)| {
            Some((
                step,
                self.limiter
                    .recent_denial(step.key.as_str().as_bytes(), request)?,
            ))
        });
        let (step, decision) = denials.max_by_key(|(_, decision)| wait_of(decision))?;
        Some(Standing::new(step, decision, rules.ietf_headers))
    }

    /// `Retry-After` must be long enough for the steps that were not reached, too.
    async fn longest_denial(
        &self,
        mut longest: Standing,
        rest: impl Iterator<Item = (Request, Step)>,
    ) -> Standing {
        for (request, step) in rest {
            if is_shadow(&step)
                || longest.decision.source != Source::Store
                    && longest.decision.source != Source::RecentDenial
            {
                break;
            }
            let decision = match self
                .limiter
                .recent_denial(step.key.as_str().as_bytes(), &request)
            {
                None if longest.decision.source == Source::RecentDenial => continue,
                None => self
                    .limiter
                    .try_decide(Operation::Peek, step.key.as_str().as_bytes(), &request)
                    .await
                    .ok(),
                known => known,
            };
            if let Some(decision) =
                decision.filter(|it| !it.allowed && wait_of(it) > wait_of(&longest.decision))
            {
                longest = Standing::new(&step, decision, longest.ietf_headers);
            }
        }
        longest
    }

    async fn take(&self, step: Step, request: &Request, rules: &Plan) -> Outcome {
        match telemetry::timed(self.limiter.try_decide(
            Operation::Hit,
            step.key.as_str().as_bytes(),
            request,
        ))
        .await
        {
            Ok(decision) => judged(step, decision, None, rules),
            // Failing open here would let a client off by visiting enough routes.
            Err(Error::Invalid(InvalidLimit::TooManyCounters)) => {
                Outcome::Unavailable("this client has too many counters")
            }
            Err(error) => {
                telemetry::store_error(&error);
                self.fall_back(step, rules)
            }
        }
    }

    /// Rules that share a key may differ in their policy: one that is closed decides for all.
    fn fall_back(&self, mut step: Step, rules: &Plan) -> Outcome {
        let has = |policy| step.parts.iter().any(|part| part.rule.on_failure == policy);
        let policy = [OnFailure::Closed, OnFailure::Local]
            .into_iter()
            .find(|policy| has(*policy))
            .unwrap_or(OnFailure::Open);
        telemetry::fell_back(policy);
        for part in step.parts.extract_if(.., |part| {
            policy != OnFailure::Local || part.rule.on_failure != policy
        }) {
            telemetry::decided(
                &part.rule.name,
                if policy == OnFailure::Closed {
                    "failed_closed"
                } else {
                    "failed_open"
                },
            );
        }
        let unavailable = Outcome::Unavailable("the rate limiter cannot reach its store");
        match policy {
            OnFailure::Open => Outcome::Uncounted,
            OnFailure::Closed => unavailable,
            OnFailure::Local => {
                let local = self.limiter.decide_locally(
                    Operation::Hit,
                    step.key.as_str().as_bytes(),
                    &request_for(&step),
                    rules.instances,
                );
                local.map_or(unavailable, |decision| {
                    judged(step, decision, Some(rules.instances), rules)
                })
            }
        }
    }

    /// Sleeps, unless too many requests are held already.
    async fn hold(&self, time: Duration) -> bool {
        struct Counted;
        impl Drop for Counted {
            fn drop(&mut self) {
                telemetry::held(-1.0);
            }
        }
        let Ok(_place) = self.holding.try_acquire() else {
            return false;
        };
        telemetry::held(1.0);
        let _counted = Counted;
        tokio::time::sleep(time).await;
        true
    }
}

fn judged(step: Step, decision: Decision, local_instances: Option<u32>, rules: &Plan) -> Outcome {
    match decision.allowed {
        true => Outcome::Counted(Charge {
            step,
            decision,
            local_instances,
        }),
        false => Outcome::Denied(Standing::new(&step, decision, rules.ietf_headers)),
    }
}
