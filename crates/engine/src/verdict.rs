//! A decided request, which owns its charges until they are given back or settled.

use std::cmp::Reverse;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use http::{HeaderMap, Response, StatusCode};
use tokio::sync::oneshot;
use tollgate_client::Decision;
use tollgate_rules::Rule;

use crate::costs::{self, ResponseCosts};
use crate::store::StoreCaller;
use crate::{
    LimitStatus, Options, Refusal, ReportedCosts, ResponseWatch, TakenStep, WatchedBody, settlement,
};

/// What the engine has decided about a request.
///
/// Dropping it gives the request's charges back, unless the [`Options`] say to keep them. So a
/// request that goes ahead must end in [`forward`](Verdict::forward), [`respond`](Verdict::respond),
/// [`settle`](Verdict::settle) or [`commit`](Verdict::commit).
#[must_use = "dropping a verdict gives its charges back"]
pub struct Verdict {
    store: Arc<StoreCaller>,
    options: Options,
    steps: Vec<TakenStep>,
    refusal: Option<Refusal>,
    ietf_headers: bool,
    /// It is true until the request goes ahead, or its charges have been given back.
    is_refundable: bool,
    pub(crate) reported: Option<ReportedCosts>,
}

impl Verdict {
    pub(crate) fn new(
        store: Arc<StoreCaller>,
        steps: Vec<TakenStep>,
        options: Options,
        ietf_headers: bool,
    ) -> Verdict {
        Verdict {
            store,
            options,
            steps,
            refusal: None,
            ietf_headers,
            is_refundable: !options.count_denied,
            reported: None,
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
        status_of(self.steps.iter(), self.ietf_headers)
    }

    /// Changes the request's headers so that its caller cannot keep the true cost from being read, as
    /// by asking for an encoding that is not known. Call it before the backend gets them.
    pub fn prepare_request(&self, headers: &mut HeaderMap) {
        costs::prepare_request(self.charged_rules(), headers);
    }

    /// Calls the backend, and [responds](Verdict::respond) with its response.
    ///
    /// If this is cancelled, the request's places are freed. If a rule needs the response's head, the
    /// call goes on in the background.
    pub async fn forward<F, B, E>(
        mut self,
        backend: impl FnOnce() -> F,
    ) -> Result<Response<WatchedBody<B>>, E>
    where
        F: Future<Output = Result<Response<B>, E>> + Send + 'static,
        B: Send,
    {
        self.go_ahead();
        if self.charged_rules().any(Rule::reads_response_head) {
            // Boxed, to keep the future of every request small.
            return Box::pin(self.forward_to_the_end(backend())).await;
        }
        let response = backend().await?;
        Ok(self.respond_with(response).await)
    }

    /// Waits for the response's head even if this is cancelled.
    async fn forward_to_the_end<F, B, E>(mut self, call: F) -> Result<Response<WatchedBody<B>>, E>
    where
        F: Future<Output = Result<Response<B>, E>> + Send + 'static,
        B: Send,
    {
        let store = self.store.clone();
        let (_caller_is_here, caller_is_gone) = oneshot::channel::<()>();
        let call_and_respond = async move {
            let mut call = pin!(call);
            let response = tokio::select! {
                biased;
                response = &mut call => Some(response?),
                _ = caller_is_gone => None,
            };
            let response = match response {
                Some(response) => response,
                None => {
                    self.free_places();
                    call.await?
                }
            };
            Ok(self.respond_with(response).await)
        };
        let background = &store.background;
        background
            .finish_on_drop_within_bounds(call_and_respond)
            .await
    }

    /// Says that the request has reached the backend. If the verdict is then dropped, its places are
    /// freed and its charges stand. [`forward`](Verdict::forward) does this itself.
    pub fn go_ahead(&mut self) {
        self.is_refundable = false;
        for taken in &mut self.steps {
            let Some(reservation) = &mut taken.reservation else {
                continue;
            };
            reservation.set_cancel_on_drop(false);
            if !taken.needs_response(self.options) {
                taken.reservation = None;
            }
        }
    }

    /// Settles what the response's head decides, and adds the rate limit headers to it. If a rule needs
    /// the rest of the response, this gives the watch that must follow it.
    pub async fn respond(
        mut self,
        status: StatusCode,
        headers: &mut HeaderMap,
    ) -> Option<ResponseWatch> {
        self.go_ahead();
        if self.needs_response() {
            // Boxed, to keep the future of every request small.
            return Box::pin(self.respond_and_watch(status, headers)).await;
        }
        if let Some(limit_status) = self.limit_status() {
            limit_status.write_headers(headers);
        }
        None
    }

    /// Settles by a response's head, for a front end that will never see the rest.
    pub async fn settle(mut self, status: StatusCode, headers: &HeaderMap) {
        self.go_ahead();
        if self.needs_response() {
            self.start_watch(self.costs_by_head(status, headers))
                .settle()
                .await;
        }
    }

    /// Lets the charges stand: the request goes ahead, and its response will not be seen.
    pub fn commit(mut self) {
        self.go_ahead();
    }

    /// Whether the request has places under a `concurrent` limit.
    pub fn holds_places(&self) -> bool {
        self.steps.iter().any(TakenStep::holds_places)
    }

    /// Frees the places of a request that has gone ahead, and whose caller has left.
    pub fn free_places(&mut self) {
        self.steps.iter_mut().for_each(TakenStep::free_places);
    }

    /// How long the request's queues ask that it be held.
    pub fn hold_time(&self) -> Duration {
        let holds = self.enforced_charges().map(|(_, decision)| decision.hold);
        holds.max().unwrap_or_default()
    }

    /// Gives the charges back before the refusal is sent, so that a retry does not meet them.
    pub(crate) async fn refuse(mut self, refusal: Refusal) -> Verdict {
        self.refusal = Some(refusal);
        if self.is_refundable {
            self.is_refundable = false;
            let results = give_back(&self.store, &mut self.steps, self.options).await;
            for (taken, is_done) in charged_mut(&mut self.steps).zip(results) {
                taken.is_given_back = is_done;
            }
        }
        self
    }

    pub(crate) fn gives_back_on_drop(&self) -> bool {
        self.is_refundable && !self.options.keep_if_cancelled
    }

    /// The steps that were charged, other than those of shadow rules.
    pub(crate) fn enforced_charges(&self) -> impl Iterator<Item = (&TakenStep, Decision)> {
        self.steps.iter().filter_map(enforced_charge)
    }

    async fn respond_with<B>(self, response: Response<B>) -> Response<WatchedBody<B>> {
        let (mut head, body) = response.into_parts();
        let watch = self.respond(head.status, &mut head.headers).await;
        Response::from_parts(head, WatchedBody::new(body, watch))
    }

    async fn respond_and_watch(
        mut self,
        status: StatusCode,
        headers: &mut HeaderMap,
    ) -> Option<ResponseWatch> {
        let mut watch = self.start_watch(self.costs_by_head(status, headers));
        // Before the response goes, so that the caller's next request meets the true count.
        let settled = watch.settle_by_head().await;
        let steps = self.steps.iter().chain(&settled).chain(watch.open_steps());
        if let Some(limit_status) = status_of(steps, self.ietf_headers) {
            limit_status.write_headers(headers);
        }
        if watch.open_steps().is_empty() {
            return None;
        }
        Some(watch)
    }

    fn costs_by_head(&self, status: StatusCode, headers: &HeaderMap) -> ResponseCosts {
        ResponseCosts::new(self.charged_rules(), status, headers, self.reported.clone())
    }

    /// Moves the steps that need the response to a watch.
    fn start_watch(&mut self, costs: ResponseCosts) -> ResponseWatch {
        let steps = self
            .steps
            .extract_if(.., |taken| taken.needs_response(self.options));
        ResponseWatch::new(self.store.clone(), self.options, steps.collect(), costs)
    }

    fn needs_response(&self) -> bool {
        let mut steps = self.steps.iter();
        steps.any(|taken| taken.needs_response(self.options))
    }

    fn charged_rules(&self) -> impl Iterator<Item = &Rule> {
        let steps = self.steps.iter();
        let charged = steps.filter(|taken| taken.charged_decision().is_some());
        charged
            .flat_map(|taken| &taken.step.parts)
            .map(|part| &*part.rule)
    }
}

impl Drop for Verdict {
    fn drop(&mut self) {
        if self.gives_back_on_drop() {
            drop(give_back(&self.store, &mut self.steps, self.options));
        } else if let Some(reported) = self.reported.take() {
            drop(self.start_watch(ResponseCosts::without_response(reported)));
        }
    }
}

/// Starts to give back each step that was charged. The future says of each whether that is done.
fn give_back<'a>(
    store: &'a StoreCaller,
    steps: &mut [TakenStep],
    options: Options,
) -> impl Future<Output = Vec<bool>> + use<'a> {
    let calls = charged_mut(steps).map(|taken| settlement::give_back(store, taken, options));
    join_all(calls)
}

fn charged_mut(steps: &mut [TakenStep]) -> impl Iterator<Item = &mut TakenStep> {
    let steps = steps.iter_mut();
    steps.filter(|taken| taken.charged_decision().is_some())
}

fn enforced_charge(taken: &TakenStep) -> Option<(&TakenStep, Decision)> {
    if taken.step.is_shadow() {
        return None;
    }
    Some((taken, taken.charged_decision()?))
}

fn status_of<'a>(
    steps: impl Iterator<Item = &'a TakenStep> + Clone,
    ietf_headers: bool,
) -> Option<LimitStatus> {
    let charges = steps.filter_map(enforced_charge);
    let (taken, decision) = charges
        .clone()
        .min_by_key(|(_, decision)| (decision.remaining, Reverse(decision.reset_after)))?;
    let mut status = LimitStatus::new(&taken.step, taken.aged(decision), ietf_headers);
    for (taken, _) in charges {
        for decision in taken.suffixed_decisions() {
            status.add_suffixed(&taken.step, taken.aged(decision));
        }
    }
    Some(status)
}
