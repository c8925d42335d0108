//! The native half of `Limiter` and `AsyncLimiter`. Each method checks its arguments and gives a call.

use std::path::PathBuf;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tollgate_bindings::{Request, Settings, parse_policy};

use crate::arguments::{Argument, bytes_of, duration_of, integer_of, optional, owned_bytes_of};
use crate::call::Call;
use crate::errors::to_exception;
use crate::request::{request_of, true_costs_of};

type Options<'a, 'py> = &'a Bound<'py, PyDict>;
type Inner = tollgate_bindings::Limiter;

#[pyclass(frozen, weakref, module = "tollgate_limiter._native")]
pub(crate) struct Limiter {
    pub(crate) inner: Inner,
}

impl Limiter {
    fn decide(
        &self,
        key: Argument,
        limits: Argument,
        options: Options,
        method: impl FnOnce(&Inner, &[u8], Request) -> tollgate_bindings::Call,
    ) -> PyResult<Call> {
        let key = bytes_of(key, "key")?;
        let request = request_of(limits, options)?;
        Ok(Call::new(method(&self.inner, &key, request)))
    }

    fn on_key(
        &self,
        key: Argument,
        method: impl FnOnce(&Inner, &[u8]) -> tollgate_bindings::Call,
    ) -> PyResult<Call> {
        Ok(Call::new(method(&self.inner, &bytes_of(key, "key")?)))
    }
}

#[pymethods]
impl Limiter {
    #[new]
    fn new(
        urls: Option<Vec<String>>,
        timeout: Argument,
        on_failure: &str,
        instances: Argument,
        max_memory: Argument,
        ca_file: Option<PathBuf>,
        password_file: Option<PathBuf>,
    ) -> PyResult<Limiter> {
        let instances = integer_of(instances, "instances")?;
        let mut policy = None;
        if on_failure != "raise" {
            policy = Some(parse_policy(on_failure, instances).map_err(to_exception)?);
        }
        let settings = Settings {
            urls,
            timeout: Some(duration_of(timeout, "timeout")?),
            policy,
            without_fallback: policy.is_none(),
            max_memory: Some(integer_of(max_memory, "max_memory")?),
            ca_file,
            password_file,
        };
        let inner = Inner::new(settings).map_err(to_exception)?;
        Ok(Limiter { inner })
    }

    fn hit(&self, key: Argument, limits: Argument, options: Options) -> PyResult<Call> {
        self.decide(key, limits, options, Inner::hit)
    }

    fn peek(&self, key: Argument, limits: Argument, options: Options) -> PyResult<Call> {
        self.decide(key, limits, options, Inner::peek)
    }

    fn hit_all(&self, key: Argument, limits: Argument, options: Options) -> PyResult<Call> {
        self.decide(key, limits, options, Inner::hit_all)
    }

    fn peek_all(&self, key: Argument, limits: Argument, options: Options) -> PyResult<Call> {
        self.decide(key, limits, options, Inner::peek_all)
    }

    fn charge(&self, key: Argument, limits: Argument, options: Options) -> PyResult<Call> {
        self.decide(key, limits, options, Inner::charge)
    }

    fn refund(&self, key: Argument, limits: Argument, options: Options) -> PyResult<Call> {
        self.decide(key, limits, options, Inner::refund)
    }

    fn until_allowed(
        &self,
        key: Argument,
        limits: Argument,
        options: Options,
        timeout: Argument,
    ) -> PyResult<Call> {
        let patience = patience_of(timeout)?;
        self.decide(key, limits, options, |inner, key, request| {
            inner.until_allowed(key, request, patience)
        })
    }

    fn reserve(&self, key: Argument, limits: Argument, options: Options) -> PyResult<Call> {
        self.decide(key, limits, options, |inner, key, request| {
            inner.reserve(key, request, None)
        })
    }

    fn until_reserved(
        &self,
        key: Argument,
        limits: Argument,
        options: Options,
        timeout: Argument,
    ) -> PyResult<Call> {
        let patience = patience_of(timeout)?;
        self.decide(key, limits, options, |inner, key, request| {
            inner.reserve(key, request, Some(patience))
        })
    }

    fn settle(
        &self,
        key: Argument,
        id: Argument,
        limits: Argument,
        cost: Argument,
    ) -> PyResult<Call> {
        let id = owned_bytes_of(id, "id")?;
        let true_costs = true_costs_of(limits, cost)?;
        self.on_key(key, |inner, key| inner.settle(key, id, true_costs))
    }

    fn cancel(&self, key: Argument, id: Argument) -> PyResult<Call> {
        let id = owned_bytes_of(id, "id")?;
        self.on_key(key, |inner, key| inner.cancel(key, id))
    }

    fn renew(&self, key: Argument, id: Argument, duration: Argument) -> PyResult<Call> {
        let id = owned_bytes_of(id, "id")?;
        let duration = duration_of(duration, "duration")?;
        self.on_key(key, |inner, key| inner.renew(key, id, duration))
    }

    fn increment(&self, key: Argument, amount: Argument, expires_in: Argument) -> PyResult<Call> {
        let amount = integer_of(amount, "amount")?;
        let expires_in = optional(expires_in, "expires_in", duration_of)?;
        self.on_key(key, |inner, key| inner.increment(key, amount, expires_in))
    }

    fn count(&self, key: Argument) -> PyResult<Call> {
        self.on_key(key, Inner::count)
    }

    fn expire(&self, key: Argument, expires_in: Argument) -> PyResult<Call> {
        let expires_in = duration_of(expires_in, "expires_in")?;
        self.on_key(key, |inner, key| inner.expire(key, expires_in))
    }

    fn ban(&self, key: Argument, duration: Argument) -> PyResult<Call> {
        let duration = duration_of(duration, "duration")?;
        self.on_key(key, |inner, key| inner.ban(key, duration))
    }

    fn unban(&self, key: Argument) -> PyResult<Call> {
        self.on_key(key, Inner::unban)
    }

    fn reset(&self, key: Argument, name: Argument) -> PyResult<Call> {
        let name = optional(name, "name", owned_bytes_of)?;
        self.on_key(key, |inner, key| inner.reset(key, name))
    }

    fn delete(&self, key: Argument) -> PyResult<Call> {
        self.on_key(key, Inner::delete)
    }

    fn delete_prefixed(&self, prefix: Argument) -> PyResult<Call> {
        let prefix = bytes_of(prefix, "prefix")?;
        Ok(Call::new(self.inner.delete_prefixed(&prefix)))
    }

    fn inspect(&self, key: Argument) -> PyResult<Call> {
        self.on_key(key, Inner::inspect)
    }

    fn node_reports(&self) -> Call {
        Call::new(self.inner.node_reports())
    }

    fn flush(&self) -> Call {
        Call::new(self.inner.flush())
    }
}

/// With no timeout, a wait for a turn has no end.
fn patience_of(timeout: Argument) -> PyResult<Duration> {
    Ok(optional(timeout, "timeout", duration_of)?.unwrap_or(Duration::MAX))
}
