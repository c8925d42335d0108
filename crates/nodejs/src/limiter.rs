//! The limiter, for `lib/limiter.js`. Each method that may wait gives the id of its call.

use std::cell::RefCell;

use napi::Env;
use napi_derive::napi;
use tollgate_bindings::{Error, Request};

use crate::arguments::{Bytes, RequestArgument, SettingsArgument, bytes, duration};
use crate::calls::Calls;
use crate::error::throw;

const HIT: u32 = 0;
const PEEK: u32 = 1;
const CHARGE: u32 = 2;
const REFUND: u32 = 3;

#[napi]
pub struct Limiter {
    pub(crate) inner: tollgate_bindings::Limiter,
    pub(crate) calls: Calls,
    /// Requests by slot. `lib/requests.js` chooses the slots, and bounds their number.
    prepared: RefCell<Vec<Option<PreparedRequest>>>,
    has_nodes: bool,
}

#[derive(Clone)]
struct PreparedRequest {
    request: Request,
    /// Whether it usually waits for a node.
    is_remote: bool,
}

#[napi]
impl Limiter {
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, calls: &Calls, settings: SettingsArgument) -> napi::Result<Limiter> {
        let has_nodes = !settings.urls.is_empty();
        let made = settings.build().and_then(tollgate_bindings::Limiter::new);
        Ok(Limiter {
            inner: made.map_err(|error| throw(env, error))?,
            calls: calls.clone(),
            prepared: RefCell::default(),
            has_nodes,
        })
    }

    #[napi(catch_unwind)]
    pub fn prepare(&self, env: &Env, slot: u32, request: RequestArgument) -> napi::Result<()> {
        let is_remote = self.has_nodes && request.sync_ms.is_none();
        let request = request.build(env)?;
        let slot = slot as usize;
        let mut prepared = self.prepared.borrow_mut();
        if slot >= prepared.len() {
            prepared.resize(slot + 1, None);
        }
        prepared[slot] = Some(PreparedRequest { request, is_remote });
        Ok(())
    }

    #[napi(catch_unwind)]
    pub fn decide(&self, env: &Env, operation: u32, key: Bytes, slot: u32) -> napi::Result<u32> {
        let bug = |what: &str| throw(env, Error::Internal(format!("there is no such {what}")));
        let prepared = self.prepared.borrow().get(slot as usize).cloned().flatten();
        let PreparedRequest { request, is_remote } = prepared.ok_or_else(|| bug("slot"))?;
        let key = bytes(&key);
        let call = match operation {
            HIT => self.inner.hit(key, request),
            PEEK => self.inner.peek(key, request),
            CHARGE => self.inner.charge(key, request),
            REFUND => self.inner.refund(key, request),
            _ => return Err(bug("operation")),
        };
        if is_remote {
            return Ok(self.calls.start_or_queue(call));
        }
        Ok(self.calls.start(call))
    }

    #[napi(catch_unwind)]
    pub fn hit_all(&self, env: &Env, key: Bytes, request: RequestArgument) -> napi::Result<u32> {
        let call = self.inner.hit_all(bytes(&key), request.build(env)?);
        Ok(self.calls.start(call))
    }

    #[napi(catch_unwind)]
    pub fn peek_all(&self, env: &Env, key: Bytes, request: RequestArgument) -> napi::Result<u32> {
        let call = self.inner.peek_all(bytes(&key), request.build(env)?);
        Ok(self.calls.start(call))
    }

    #[napi(catch_unwind)]
    pub fn until_allowed(
        &self,
        env: &Env,
        key: Bytes,
        request: RequestArgument,
        patience_ms: f64,
    ) -> napi::Result<u32> {
        let request = request.build(env)?;
        let patience = duration(patience_ms);
        let call = self.inner.until_allowed(bytes(&key), request, patience);
        Ok(self.calls.start(call))
    }

    #[napi(catch_unwind)]
    pub fn reserve(
        &self,
        env: &Env,
        key: Bytes,
        request: RequestArgument,
        patience_ms: Option<f64>,
    ) -> napi::Result<u32> {
        let request = request.build(env)?;
        let patience = patience_ms.map(duration);
        let call = self.inner.reserve(bytes(&key), request, patience);
        Ok(self.calls.start(call))
    }

    #[napi(catch_unwind)]
    pub fn settle(
        &self,
        env: &Env,
        key: Bytes,
        id: Bytes,
        true_costs: Option<RequestArgument>,
    ) -> napi::Result<u32> {
        let true_costs = true_costs.map(|costs| costs.build(env)).transpose()?;
        let id = bytes(&id).to_vec();
        let call = self.inner.settle(bytes(&key), id, true_costs);
        Ok(self.calls.start(call))
    }

    #[napi(catch_unwind)]
    pub fn cancel(&self, key: Bytes, id: Bytes) -> u32 {
        let call = self.inner.cancel(bytes(&key), bytes(&id).to_vec());
        self.calls.start(call)
    }

    #[napi(catch_unwind)]
    pub fn renew(&self, key: Bytes, id: Bytes, duration_ms: f64) -> u32 {
        let id = bytes(&id).to_vec();
        let call = self.inner.renew(bytes(&key), id, duration(duration_ms));
        self.calls.start(call)
    }

    #[napi(catch_unwind)]
    pub fn increment(&self, key: Bytes, amount: i64, expires_in_ms: Option<f64>) -> u32 {
        let expires_in = expires_in_ms.map(duration);
        let call = self.inner.increment(bytes(&key), amount, expires_in);
        self.calls.start(call)
    }

    #[napi(catch_unwind)]
    pub fn count(&self, key: Bytes) -> u32 {
        self.calls.start(self.inner.count(bytes(&key)))
    }

    #[napi(catch_unwind)]
    pub fn expire(&self, key: Bytes, duration_ms: f64) -> u32 {
        let call = self.inner.expire(bytes(&key), duration(duration_ms));
        self.calls.start(call)
    }

    #[napi(catch_unwind)]
    pub fn ban(&self, key: Bytes, duration_ms: f64) -> u32 {
        let call = self.inner.ban(bytes(&key), duration(duration_ms));
        self.calls.start(call)
    }

    #[napi(catch_unwind)]
    pub fn unban(&self, key: Bytes) -> u32 {
        self.calls.start(self.inner.unban(bytes(&key)))
    }

    #[napi(catch_unwind)]
    pub fn reset(&self, key: Bytes, name: Option<String>) -> u32 {
        let call = self.inner.reset(bytes(&key), name.map(String::into_bytes));
        self.calls.start(call)
    }

    #[napi(catch_unwind)]
    pub fn delete(&self, key: Bytes) -> u32 {
        self.calls.start(self.inner.delete(bytes(&key)))
    }

    #[napi(catch_unwind)]
    pub fn delete_prefixed(&self, prefix: Bytes) -> u32 {
        self.calls.start(self.inner.delete_prefixed(bytes(&prefix)))
    }

    #[napi(catch_unwind)]
    pub fn inspect(&self, key: Bytes) -> u32 {
        self.calls.start(self.inner.inspect(bytes(&key)))
    }

    #[napi(catch_unwind)]
    pub fn node_reports(&self) -> u32 {
        self.calls.start(self.inner.node_reports())
    }

    #[napi(catch_unwind)]
    pub fn flush(&self) -> u32 {
        self.calls.start(self.inner.flush())
    }

    /// Flushes at exit.
    #[napi(catch_unwind)]
    pub fn finish(&self, timeout_ms: f64) {
        self.calls.finish(self.inner.flush(), duration(timeout_ms));
    }
}
