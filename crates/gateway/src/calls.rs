//! Calls to the limiter, by operation.

use futures_util::FutureExt;
use tollgate_client::{Decision, Error, FailurePolicy, Limiter, Request};
use tollgate_core::Operation;

pub(crate) trait Calls {
    async fn try_decide(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error>;
    fn decide_by(
        &self,
        policy: FailurePolicy,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error>;
    fn decide_locally(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
        instances: u32,
    ) -> Result<Decision, Error> {
        self.decide_by(FailurePolicy::Local { instances }, operation, key, request)
    }
}

impl Calls for Limiter {
    async fn try_decide(
        &self,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error> {
        call(&self.without_fallback(), operation, key, request).await
    }

    fn decide_by(
        &self,
        policy: FailurePolicy,
        operation: Operation,
        key: &[u8],
        request: &Request,
    ) -> Result<Decision, Error> {
        call(&self.fallback(policy), operation, key, request)
            .now_or_never()
            .expect("a policy never waits")
    }
}

async fn call(
    limiter: &Limiter,
    operation: Operation,
    key: &[u8],
    request: &Request,
) -> Result<Decision, Error> {
    match operation {
        Operation::Hit => limiter.hit(key, request).await,
        Operation::Peek => limiter.peek(key, request).await,
        Operation::Charge => limiter.charge(key, request).await,
        Operation::Refund => limiter.refund(key, request).await,
    }
}
