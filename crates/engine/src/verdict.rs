//! A decided request, which owns its charges until they are given back or settled.

use std::cmp::Reverse;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use http::{HeaderMap, Response, StatusCode};
use tollgate_client::Decision;
use tollgate_core::Operation;

use crate::store::{Correction, StoreCaller, StoreSettings};
use crate::{LimitStatus, Refusal, TakenStep, settlement};

/// What the engine has decided about a request.
///
/// Dropping it gives the request's charges back, unless the [`Options`](crate::Options) say to keep
/// them. So a request that goes ahead must end in
/// [`forward`](Verdict::forward), [`settle`](Verdict::settle) or [`commit`](Verdict::commit).
#[must_use = "dropping a verdict gives its charges back"]
pub struct Verdict {
    store: Arc<StoreCaller>,
    settings: StoreSettings,
    steps: Vec<TakenStep>,
    refusal: Option<Refusal>,
    ietf_headers: bool,
    /// It is true until the request goes ahead, or its charges have been given back.
    is_refundable: bool,
}

impl Verdict {
    pub(crate) fn new(
        store: Arc<StoreCaller>,
        steps: Vec<TakenStep>,
        settings: StoreSettings,
        ietf_headers: bool,
    ) -> Verdict {
        Verdict {
            store,
            settings,
            steps,
            refusal: None,
            ietf_headers,
            is_refundable: !settings.count_denied,
        }
    }

    /// Why the request may not go ahead. Its charges have then been given back already.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref()
    }

    /// The verdict if the request may go ahead, and otherwise its refusal.
    pub fn into_result(mut self) -> Result<Verdict, Refusal> {
        match self.refusal.take() {
            Some(refusal) => Err(refusal),
            None => Ok(self),
        }
    }

    /// The steps that were taken. See [`Order`](crate::Order).
    pub fn steps(&self) -> &[TakenStep] {
        &self.steps
    }

    /// How the most constraining limit stands, if any was counted.
    pub fn limit_status(&self) -> Option<LimitStatus> {
        let (taken, decision) = self
            .enforced_charges()
            .min_by_key(|(_, decision)| (decision.remaining, Reverse(decision.reset_after)))?;
        let mut status = LimitStatus::new(&taken.step, decision, self.ietf_headers);
        for (taken, decision) in self.enforced_charges() {
            status.add_suffixed(&taken.step, decision);
        }
        Some(status)
    }

    /// Calls the backend, settles by its response, and adds the rate limit headers to that.
    ///
    /// If this is cancelled, and a rule needs the response, the call goes on in the background.
    pub async fn forward<F, B, E>(mut self, backend: impl FnOnce() -> F) -> Result<Response<B>, E>
    where
        F: Future<Output = Result<Response<B>, E>> + Send + 'static,
        B: Send,
    {
        self.is_refundable = false;
        let limit_status = self.limit_status();
        let call = backend();
        let mut response = if self.needs_response() {
            let store = self.store.clone();
            let call_and_settle = async move {
                let (head, body) = call.await?.into_parts();
                // Before the response goes, so that the caller's next request meets the true count.
                self.settle(head.status, &head.headers).await;
                Ok(Response::from_parts(head, body))
            };
            let background = &store.background;
            background
                .finish_on_drop_within_bounds(call_and_settle)
                .await?
        } else {
            call.await?
        };
        if let Some(limit_status) = limit_status {
            limit_status.write_headers(response.headers_mut());
        }
        Ok(response)
    }

    /// Corrects the charges by a response, as `refund_on_status` and `cost_header` ask.
    pub async fn settle(mut self, status: StatusCode, headers: &HeaderMap) {
        self.is_refundable = false;
        let mut calls = Vec::new();
        for taken in self
            .steps
            .iter()
            .filter(|taken| taken.charged_decision().is_some())
        {
            for correction in settlement::corrections(&taken.step, status, headers) {
                calls.push(self.store.correct(taken, correction, self.settings));
            }
        }
        join_all(calls).await;
    }

    /// Lets the charges stand: the request goes ahead, and its response will not be seen.
    pub fn commit(mut self) {
        self.is_refundable = false;
    }

    /// How long the request's queues ask that it be held.
    pub(crate) fn hold_time(&self) -> Duration {
        let holds = self.enforced_charges().map(|(_, decision)| decision.hold);
        holds.max().unwrap_or_default()
    }

    /// Gives the charges back before the refusal is sent, so that a retry does not meet them.
    pub(crate) async fn refuse(mut self, refusal: Refusal) -> Verdict {
        self.refusal = Some(refusal);
        if mem::take(&mut self.is_refundable) {
            give_back(&self.store, &mut self.steps, self.settings).await;
        }
        self
    }

    pub(crate) fn gives_back_on_drop(&self) -> bool {
        self.is_refundable && !self.settings.keep_if_cancelled
    }

    /// The steps that were charged, other than those of shadow rules.
    pub(crate) fn enforced_charges(&self) -> impl Iterator<Item = (&TakenStep, Decision)> {
        self.steps
            .iter()
            .filter(|taken| !taken.step.is_shadow())
            .filter_map(|taken| Some((taken, taken.charged_decision()?)))
    }

    fn needs_response(&self) -> bool {
        let mut parts = self.steps.iter().flat_map(|taken| &taken.step.parts);
        parts.any(|part| part.rule.watches_responses())
    }
}

impl Drop for Verdict {
    fn drop(&mut self) {
        if !self.gives_back_on_drop() {
            return;
        }
        let store = self.store.clone();
        let mut steps = mem::take(&mut self.steps);
        let settings = self.settings;
        self.store
            .background
            .spawn(async move { give_back(&store, &mut steps, settings).await });
    }
}

/// The one way in which usage is given back: each hit that was counted gets a refund.
async fn give_back(store: &StoreCaller, steps: &mut [TakenStep], settings: StoreSettings) {
    let mut charged = Vec::new();
    let mut refunds = Vec::new();
    for taken in steps
        .iter_mut()
        .filter(|taken| taken.charged_decision().is_some())
    {
        let refund = Correction {
            operation: Operation::Refund,
            request: taken.request.clone(),
        };
        refunds.push(store.correct(taken, refund, settings));
        charged.push(taken);
    }
    for (taken, is_done) in charged.into_iter().zip(join_all(refunds).await) {
        taken.is_given_back = is_done;
    }
}
