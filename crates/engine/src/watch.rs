//! What goes with a response's body: it holds the request's places, and settles its cost.

use std::sync::Arc;
use std::{fmt, mem};

use futures_util::future::{BoxFuture, join_all};
use http::HeaderMap;
use tollgate_client::Decision;

use crate::costs::{Extent, ResponseCosts};
use crate::store::StoreCaller;
use crate::{Options, TakenStep, settlement};

/// Follows a response from its head to its last byte.
///
/// Show it each piece of the body before that is sent, and end with [`finish`](ResponseWatch::finish).
/// Dropping it means that the response was cut short: its places are freed, and it is charged what is
/// known. [`WatchedBody`](crate::WatchedBody) does all this for an `http_body::Body`.
#[must_use = "dropping a watch frees its request's places"]
pub struct ResponseWatch {
    store: Arc<StoreCaller>,
    options: Options,
    /// Those that are not settled yet.
    steps: Vec<TakenStep>,
    costs: ResponseCosts,
    extent: Extent,
}

impl ResponseWatch {
    pub(crate) fn new(
        store: Arc<StoreCaller>,
        options: Options,
        steps: Vec<TakenStep>,
        costs: ResponseCosts,
    ) -> ResponseWatch {
        ResponseWatch {
            store,
            options,
            steps,
            costs,
            extent: Extent::Partial,
        }
    }

    /// Reads the next piece of the body, as the backend sent it.
    pub fn read_data(&mut self, bytes: &[u8]) {
        self.costs.read_data(bytes);
    }

    /// Reads the trailers.
    pub fn read_trailers(&mut self, trailers: &HeaderMap) {
        self.costs.read_trailers(trailers);
    }

    /// Whether the caller will take what has been read for the whole response. If so, finish before
    /// sending it, so that the caller's next request meets the true count.
    pub fn is_complete(&self) -> bool {
        self.costs.is_complete()
    }

    /// Frees the request's places, because its caller has left. The rest is settled as usual.
    pub fn free_places(&mut self) {
        self.steps.iter_mut().for_each(TakenStep::free_places);
    }

    /// Says that the response is whole. The future ends once the store has the true cost, and the
    /// places are free. That is done even if the future is dropped.
    pub fn finish(mut self) -> impl Future<Output = ()> + Send + 'static {
        self.mark_whole();
        self.settle()
    }

    /// Says that no more of the response will come, so that a drop does not cut it short.
    pub(crate) fn mark_whole(&mut self) {
        self.extent = Extent::Whole;
    }

    /// Settles by what has been read.
    pub(crate) async fn settle(mut self) {
        let store = self.store.clone();
        join_all(self.start_settlements(&store)).await;
    }

    /// Settles the steps that need no more than the head, and gives them. Every step's decision is
    /// updated to what the head says.
    pub(crate) async fn settle_by_head(&mut self) -> Vec<TakenStep> {
        let costs = &self.costs;
        let is_decided = |taken: &mut TakenStep| {
            costs.is_complete() || !(taken.holds_places() || costs.waits_for_body(&taken.step))
        };
        let mut decided: Vec<_> = self.steps.extract_if(.., is_decided).collect();
        for taken in &mut self.steps {
            settlement::report_expected(taken, &costs.of_step(&taken.step, Extent::Partial));
        }
        let settlements = decided.iter_mut().map(async |taken| {
            let costs = costs.of_step(&taken.step, Extent::Whole);
            settlement::settle_and_report(&self.store, taken, &costs, self.options).await;
        });
        join_all(settlements).await;
        decided
    }

    pub(crate) fn open_steps(&self) -> &[TakenStep] {
        &self.steps
    }

    fn start_settlements<'a>(
        &mut self,
        store: &'a StoreCaller,
    ) -> Vec<BoxFuture<'a, Option<Decision>>> {
        let mut settlements = Vec::new();
        for mut taken in mem::take(&mut self.steps) {
            let costs = self.costs.of_step(&taken.step, self.extent);
            settlements.push(settlement::settle(store, &mut taken, &costs, self.options));
        }
        settlements
    }
}

impl Drop for ResponseWatch {
    fn drop(&mut self) {
        let store = self.store.clone();
        drop(self.start_settlements(&store));
    }
}

impl fmt::Debug for ResponseWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResponseWatch").finish_non_exhaustive()
    }
}
