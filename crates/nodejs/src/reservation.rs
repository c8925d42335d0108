//! A reservation, for `lib/reservation.js`. One that is garbage collected is settled.

use napi::bindgen_prelude::Uint8Array;
use napi::{Either, Env};
use napi_derive::napi;

use crate::arguments::{Bytes, RequestArgument, duration};
use crate::calls::Calls;
use crate::reports::FullDecision;

#[napi]
pub struct Reservation {
    inner: tollgate_bindings::Reservation,
}

impl Reservation {
    pub(crate) fn new(inner: tollgate_bindings::Reservation) -> Reservation {
        inner.hand_over();
        Reservation { inner }
    }
}

#[napi]
impl Reservation {
    #[napi(catch_unwind)]
    pub fn id(&self) -> Bytes {
        match String::from_utf8(self.inner.id().to_vec()) {
            Ok(text) => Either::A(text),
            Err(error) => Either::B(Uint8Array::new(error.into_bytes())),
        }
    }

    #[napi(catch_unwind)]
    pub fn decision(&self) -> FullDecision {
        FullDecision::new(self.inner.decision(), self.inner.limits())
    }

    #[napi(catch_unwind)]
    pub fn settle(
        &self,
        env: &Env,
        calls: &Calls,
        true_costs: Option<RequestArgument>,
    ) -> napi::Result<u32> {
        let true_costs = true_costs.map(|costs| costs.build(env)).transpose()?;
        Ok(calls.start(self.inner.settle(true_costs)))
    }

    #[napi(catch_unwind)]
    pub fn cancel(&self, calls: &Calls) -> u32 {
        calls.start(self.inner.cancel())
    }

    #[napi(catch_unwind)]
    pub fn renew(&self, calls: &Calls) -> u32 {
        calls.start(self.inner.renew())
    }

    /// Settles it at exit, when there is no event loop left to block.
    #[napi(catch_unwind)]
    pub fn finish(&self, timeout_ms: f64) {
        self.inner.settle(None).wait(duration(timeout_ms));
    }
}
