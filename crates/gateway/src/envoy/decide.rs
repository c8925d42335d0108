//! Answers one of Envoy's questions.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use envoy_types::pb::envoy::extensions::common::ratelimit::v3::RateLimitDescriptor;
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::rate_limit::Unit;
use envoy_types::pb::envoy::service::ratelimit::v3::rate_limit_response::{
    Code, DescriptorStatus, RateLimit,
};
use envoy_types::pb::envoy::service::ratelimit::v3::{RateLimitRequest, RateLimitResponse};
use envoy_types::pb::google::protobuf::Duration;
use futures_util::future::join_all;
use tokio::time::{Instant, timeout_at};
use tollgate_client::{Decision, Error, FailurePolicy, Request, Source};
use tollgate_core::{MAX_AMOUNT, Operation};
use tollgate_rules::{OnFailure, StoreKey};
use tonic::Status;

use super::Envoy;
use super::matching::{Level, Quota, Rule, find};
use crate::calls::Calls;
use crate::telemetry;

const MAX_DESCRIPTORS: usize = 1024;

/// A descriptor that has a rule.
struct Matched<'a> {
    rule: Cow<'a, Rule>,
    key: String,
    operation: Operation,
    cost: u64,
}

fn matched<'a>(
    question: &RateLimitRequest,
    level: &'a Level,
    descriptor: &RateLimitDescriptor,
) -> Result<Option<Matched<'a>>, Status> {
    let domain = &question.domain;
    let found = match &descriptor.limit {
        None => {
            find(domain, level, &descriptor.entries).map(|(rule, key)| (Cow::Borrowed(rule), key))
        }
        Some(own) => {
            let quota = Unit::try_from(own.unit)
                .ok()
                .and_then(|unit| Quota::new(own.requests_per_unit, unit));
            let quota = quota.ok_or_else(|| {
                Status::invalid_argument("a descriptor's own limit has no known unit")
            })?;
            let entries = descriptor
                .entries
                .iter()
                .map(|entry| (entry.key.as_str(), entry.value.as_str()));
            let rule = Rule {
                label: format!("{domain}.override"),
                quota: Some(quota),
                ..Rule::default()
            };
            Some((
                Cow::Owned(rule),
                StoreKey::for_descriptor(domain, entries).to_string(),
            ))
        }
    };
    let (operation, cost) = match descriptor
        .hits_addend
        .map_or(question.hits_addend.max(1).into(), |own| own.value)
    {
        0 => (Operation::Peek, 1),
        hits if descriptor.is_negative_hits => (Operation::Refund, hits),
        hits => (Operation::Hit, hits),
    };
    Ok(found.map(|(rule, key)| Matched {
        rule,
        key,
        operation,
        cost: cost.min(MAX_AMOUNT),
    }))
}

impl Matched<'_> {
    fn request(&self) -> Option<Request> {
        self.rule
            .quota
            .as_ref()?
            .limit
            .clone()
            .with_units(self.cost)
            .ok()
            .map(Request::new)
    }

    fn is_over(&self, decision: &Decision) -> bool {
        !decision.allowed && self.operation != Operation::Refund && !self.rule.is_shadow
    }

    fn outcome(&self, decision: &Decision) -> &'static str {
        match decision.source {
            Source::FailedOpen => "failed_open",
            Source::FailedClosed => "failed_closed",
            _ if decision.allowed => "allowed",
            _ if self.rule.is_shadow => "shadow_denied",
            _ if decision.banned => "banned",
            _ => "denied",
        }
    }

    fn status(&self, decision: Option<&Decision>) -> DescriptorStatus {
        let (Some(Quota { unit, limit }), Some(decision)) = (&self.rule.quota, decision) else {
            return DescriptorStatus {
                limit_remaining: u32::MAX,
                ..plain(false)
            };
        };
        if matches!(decision.source, Source::FailedOpen | Source::FailedClosed) {
            return plain(self.is_over(decision));
        }
        // A counter that is not in use has no reset of its own.
        let window_s = limit
            .window()
            .as_millis()
            .unwrap_or(0)
            .div_ceil(1000)
            .max(1);
        let left_s = || {
            window_s
                - SystemTime::now()
                    .duration_since(UNIX_EPOCH)
                    .unwrap_or_default()
                    .as_secs()
                    % window_s
        };
        let seconds = Some(decision.reset_after.as_millis().div_ceil(1000) as u64)
            .filter(|s| *s > 0)
            .unwrap_or_else(left_s);
        let saturated = |amount: u64| amount.try_into().unwrap_or(u32::MAX);
        let is_spent = !decision.allowed && self.operation != Operation::Refund;
        DescriptorStatus {
            current_limit: Some(RateLimit {
                name: self.rule.name.clone(),
                requests_per_unit: saturated(limit.count()),
                unit: (*unit).into(),
            }),
            limit_remaining: if is_spent {
                0
            } else {
                saturated(decision.remaining)
            },
            duration_until_reset: Some(Duration {
                seconds: seconds as i64,
                nanos: 0,
            }),
            ..plain(self.is_over(decision))
        }
    }
}

fn code(is_over: bool) -> i32 {
    if is_over { Code::OverLimit } else { Code::Ok }.into()
}

fn plain(is_over: bool) -> DescriptorStatus {
    DescriptorStatus {
        code: code(is_over),
        ..DescriptorStatus::default()
    }
}

impl Envoy {
    pub(super) async fn decide(
        &self,
        question: &RateLimitRequest,
        deadline: Instant,
    ) -> Result<RateLimitResponse, Status> {
        if question.domain.is_empty()
            || !(1..=MAX_DESCRIPTORS).contains(&question.descriptors.len())
        {
            return Err(Status::invalid_argument(format!(
                "a request must have a domain, and 1 to {MAX_DESCRIPTORS} descriptors"
            )));
        }
        let config = self.config.read(Arc::clone);
        let level = config.domains.get(&question.domain);
        let matches = question
            .descriptors
            .iter()
            .map(|descriptor| level.map_or(Ok(None), |level| matched(question, level, descriptor)));
        let mut matches = matches.collect::<Result<Vec<_>, _>>()?;
        let replaced: Vec<_> = matches
            .iter()
            .flatten()
            .flat_map(|found| found.rule.replaces.clone())
            .collect();
        for found in &mut matches {
            found
                .take_if(|found| found.rule.quota.is_some() && replaced.contains(&found.rule.name));
        }

        let mut decisions = join_all(
            matches
                .iter()
                .map(async |found| self.count(found.as_ref()?, deadline).await),
        )
        .await;
        let decided = || {
            matches
                .iter()
                .zip(&decisions)
                .filter_map(|(found, decision)| found.as_ref().zip(decision.as_ref()))
        };
        // Limits in quota mode are alternatives: one with room is enough.
        let of_mode = |quota_mode| {
            decided()
                .filter(move |(found, _)| found.rule.is_quota_mode == quota_mode)
                .map(|(found, decision)| found.is_over(decision))
        };
        let is_over = of_mode(false).any(|over| over) || of_mode(true).min() == Some(true);
        for (found, decision) in decided().filter(|(found, decision)| {
            found.operation != Operation::Refund && !(is_over && decision.allowed)
        }) {
            telemetry::decided(&found.rule.label, found.outcome(decision));
        }
        if is_over && !self.settings.count_denied {
            join_all(
                matches
                    .iter()
                    .zip(&mut decisions)
                    .map(async |(found, decision)| {
                        self.give_back(found.as_ref()?, decision.as_mut()?, deadline)
                            .await
                    }),
            )
            .await;
        }
        let statuses = matches.iter().zip(&decisions).map(|(found, decision)| {
            found
                .as_ref()
                .map_or(plain(false), |found| found.status(decision.as_ref()))
        });
        Ok(RateLimitResponse {
            overall_code: code(is_over),
            statuses: statuses.collect(),
            ..RateLimitResponse::default()
        })
    }

    /// None if the descriptor is unlimited.
    async fn count(&self, found: &Matched<'_>, deadline: Instant) -> Option<Decision> {
        let (key, request) = (found.key.as_bytes(), found.request()?);
        let hit = timeout_at(
            deadline,
            self.limiter.try_decide(found.operation, key, &request),
        );
        let outcome =
            telemetry::timed(async { hit.await.unwrap_or(Err(Error::Unavailable)) }).await;
        let decision = outcome.unwrap_or_else(|error| {
            telemetry::store_error(&error);
            let policy = self.settings.on_failure;
            telemetry::fell_back(policy);
            let local = || {
                self.limiter
                    .decide_locally(found.operation, key, &request, self.settings.instances)
                    .ok()
            };
            (policy == OnFailure::Local)
                .then(local)
                .flatten()
                .unwrap_or_else(|| {
                    let policy = if policy == OnFailure::Open {
                        FailurePolicy::Open
                    } else {
                        FailurePolicy::Closed
                    };
                    self.limiter
                        .decide_by(policy, found.operation, key, &request)
                        .expect("the key is valid")
                })
        });
        if self.settings.count_denied && !decision.allowed {
            self.correct(found, &decision, Operation::Charge, deadline)
                .await;
        }
        Some(decision)
    }

    /// Undoes a hit, since another descriptor has denied the request.
    async fn give_back(
        &self,
        found: &Matched<'_>,
        decision: &mut Decision,
        deadline: Instant,
    ) -> Option<()> {
        decision.allowed.then_some(())?;
        self.correct(found, decision, Operation::Refund, deadline)
            .await?;
        decision.remaining += found.cost;
        Some(())
    }

    /// Follows a hit up where it was decided. That goes on if the answer cannot wait for it.
    async fn correct(
        &self,
        found: &Matched<'_>,
        hit: &Decision,
        operation: Operation,
        deadline: Instant,
    ) -> Option<Decision> {
        let request = found
            .request()
            .filter(|_| found.operation == Operation::Hit)?;
        let (limiter, key) = (self.limiter.clone(), found.key.clone().into_bytes());
        match hit.source {
            Source::FailedOpen | Source::FailedClosed => None,
            Source::FailedLocal => limiter
                .decide_locally(operation, &key, &request, self.settings.instances)
                .ok(),
            _ => {
                let call =
                    tokio::spawn(
                        async move { limiter.try_decide(operation, &key, &request).await },
                    );
                timeout_at(deadline, call)
                    .await
                    .ok()?
                    .ok()?
                    .inspect_err(telemetry::store_error)
                    .ok()
            }
        }
    }
}
