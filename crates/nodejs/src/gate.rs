//! Rules and the requests under them, for `lib/middleware`.

use std::path::PathBuf;

use napi::Env;
use napi_derive::napi;
use tollgate_bindings::{BODY_TIMEOUT, BodyError, Error, LimitRule, RulesSource, ServiceSettings};

use crate::calls::Calls;
use crate::error::throw;
use crate::http_messages::{HttpRequest, to_headers};
use crate::limiter::Limiter;

/// It has one of the three.
#[napi(object, object_to_js = false)]
pub struct SourceArgument {
    pub file: Option<String>,
    pub service: Option<ServiceArgument>,
    pub limit: Option<LimitRuleArgument>,
}

#[napi(object, object_to_js = false)]
pub struct ServiceArgument {
    pub url: String,
    pub token: Option<String>,
    pub token_file: Option<String>,
    pub cache_file: Option<String>,
    pub ca_file: Option<String>,
    pub name: Option<String>,
    pub traffic_reports: bool,
}

#[napi(object, object_to_js = false)]
pub struct LimitRuleArgument {
    pub limits: Vec<String>,
    pub name: Option<String>,
    pub route: Option<String>,
    pub by: Option<Vec<String>>,
    pub cost: Option<f64>,
    pub trusted_proxies: Vec<String>,
}

#[napi]
pub struct Gate {
    /// It is `None` once the gate is closed.
    inner: Option<tollgate_bindings::Gate>,
    calls: Calls,
}

#[napi]
impl Gate {
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, limiter: &Limiter, source: SourceArgument) -> napi::Result<Gate> {
        let made = source
            .build()
            .and_then(|source| tollgate_bindings::Gate::new(&limiter.inner, source));
        Ok(Gate {
            inner: Some(made.map_err(|error| throw(env, error))?),
            calls: limiter.calls.clone(),
        })
    }

    #[napi(catch_unwind)]
    pub fn ready(&self, env: &Env) -> napi::Result<u32> {
        Ok(self.calls.start(self.open(env)?.ready()))
    }

    #[napi(catch_unwind)]
    pub fn trusts_peer(&self, env: &Env, peer: Option<String>) -> napi::Result<bool> {
        let trusts = self.open(env)?.trusts_peer(peer);
        trusts.map_err(|error| throw(env, error))
    }

    #[napi(catch_unwind)]
    pub fn begin(&self, env: &Env, request: HttpRequest) -> napi::Result<Exchange> {
        let begun = self.open(env)?.begin(request.into());
        Ok(Exchange {
            inner: begun.map_err(|error| throw(env, error))?,
            calls: self.calls.clone(),
        })
    }

    #[napi(catch_unwind)]
    pub fn close(&mut self) {
        self.inner = None;
    }

    fn open(&self, env: &Env) -> napi::Result<&tollgate_bindings::Gate> {
        let closed = || throw(env, Error::Invalid("this rate limit is closed".to_owned()));
        self.inner.as_ref().ok_or_else(closed)
    }
}

/// One that is garbage collected is closed.
#[napi]
pub struct Exchange {
    inner: tollgate_bindings::Exchange,
    calls: Calls,
}

#[napi]
impl Exchange {
    #[napi(catch_unwind)]
    pub fn admit(&self) -> u32 {
        self.calls.start(self.inner.admit())
    }

    #[napi(catch_unwind)]
    pub fn push_body(&self, bytes: &[u8]) -> bool {
        self.inner.push_body(bytes)
    }

    #[napi(catch_unwind)]
    pub fn body_timeout_ms(&self) -> u32 {
        BODY_TIMEOUT.as_millis() as u32
    }

    #[napi(catch_unwind)]
    pub fn time_out_body(&self) {
        self.inner.fail_body(BodyError::Slow);
    }

    #[napi(catch_unwind)]
    pub fn expects_cost(&self, rule: Option<String>) -> bool {
        self.inner.expects_cost(rule.as_deref())
    }

    #[napi(catch_unwind)]
    pub fn set_cost(&self, cost: f64, rule: Option<String>) {
        self.inner.set_cost(cost as u64, rule);
    }

    #[napi(catch_unwind)]
    pub fn respond(&self, status: u16, headers: Vec<String>) -> u32 {
        let call = self.inner.respond(status, &to_headers(headers));
        self.calls.start(call)
    }

    #[napi(catch_unwind)]
    pub fn read_data(&self, bytes: &[u8]) -> bool {
        self.inner.read_data(bytes)
    }

    #[napi(catch_unwind)]
    pub fn read_trailers(&self, trailers: Vec<String>) {
        self.inner.read_trailers(&to_headers(trailers));
    }

    #[napi(catch_unwind)]
    pub fn finish(&self) -> u32 {
        self.calls.start(self.inner.finish())
    }

    #[napi(catch_unwind)]
    pub fn caller_left(&self) {
        self.inner.caller_left();
    }

    #[napi(catch_unwind)]
    pub fn close(&self) {
        self.inner.close();
    }
}

impl SourceArgument {
    fn build(self) -> Result<RulesSource, Error> {
        if let Some(path) = self.file {
            return Ok(RulesSource::File(path.into()));
        }
        if let Some(service) = self.service {
            return Ok(RulesSource::Service(service.into()));
        }
        match self.limit {
            Some(limit) => Ok(RulesSource::Limit(limit.into())),
            None => Err(Error::Internal("there is no source of rules".to_owned())),
        }
    }
}

impl From<ServiceArgument> for ServiceSettings {
    fn from(service: ServiceArgument) -> ServiceSettings {
        ServiceSettings {
            url: service.url,
            token: service.token,
            token_file: service.token_file.map(PathBuf::from),
            cache_file: service.cache_file.map(PathBuf::from),
            ca_file: service.ca_file.map(PathBuf::from),
            name: service.name,
            no_traffic_reports: !service.traffic_reports,
        }
    }
}

impl From<LimitRuleArgument> for LimitRule {
    fn from(rule: LimitRuleArgument) -> LimitRule {
        LimitRule {
            limits: rule.limits,
            name: rule.name,
            route: rule.route,
            by: rule.by,
            cost: rule.cost.map(|cost| cost as u64),
            trusted_proxies: rule.trusted_proxies,
        }
    }
}
