//! The native half of the middleware: a gate, and its exchanges. The rest is in `_http/`.

use std::path::PathBuf;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyString;
use tollgate_bindings::{
    BODY_TIMEOUT, BodyError, Header, HttpRequest, LimitRule, ResponsePlan, RulesSource,
    ServiceSettings,
};

use crate::arguments::{Argument, integer_of, optional, owned_bytes_of};
use crate::call::Call;
use crate::errors::to_exception;
use crate::limiter::Limiter;
use crate::logs::forward_logs;

pub(crate) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("BODY_TIMEOUT", BODY_TIMEOUT.as_secs_f64())?;
    module.add_class::<Admission>()?;
    module.add_class::<Exchange>()?;
    module.add_class::<Gate>()?;
    module.add_class::<HeaderChanges>()?;
    module.add_class::<Refusal>()
}

#[pyclass(frozen, module = "tollgate_limiter._native")]
struct Gate {
    inner: tollgate_bindings::Gate,
}

impl Gate {
    fn new(py: Python<'_>, limiter: &Limiter, source: RulesSource) -> PyResult<Gate> {
        let inner = tollgate_bindings::Gate::new(&limiter.inner, source).map_err(to_exception)?;
        forward_logs(py)?;
        Ok(Gate { inner })
    }
}

#[pymethods]
impl Gate {
    #[staticmethod]
    fn of_file(py: Python<'_>, limiter: &Limiter, path: PathBuf) -> PyResult<Gate> {
        Gate::new(py, limiter, RulesSource::File(path))
    }

    #[staticmethod]
    fn of_service(py: Python<'_>, limiter: &Limiter, options: ServiceOptions) -> PyResult<Gate> {
        let settings = ServiceSettings {
            url: options.rules,
            token: options.rules_token,
            token_file: options.rules_token_file,
            cache_file: options.rules_cache,
            ca_file: options.rules_ca_file,
            name: options.gateway_name,
            no_traffic_reports: options.traffic_reports == Some(false),
        };
        Gate::new(py, limiter, RulesSource::Service(settings))
    }

    #[staticmethod]
    fn of_limit(py: Python<'_>, limiter: &Limiter, options: LimitOptions) -> PyResult<Gate> {
        let rule = LimitRule {
            limits: options.limit,
            name: options.name,
            route: options.route,
            by: options.by,
            cost: optional(&options.cost, "cost", integer_of)?,
            trusted_proxies: options.trusted_proxies.unwrap_or_default(),
        };
        Gate::new(py, limiter, RulesSource::Limit(rule))
    }

    fn ready(&self) -> Call {
        Call::new(self.inner.ready())
    }

    fn begin(
        &self,
        method: Argument,
        target: Argument,
        headers: Argument,
        peer: Argument,
        caller: Argument,
        tier: Argument,
    ) -> PyResult<Exchange> {
        let request = HttpRequest {
            method: wire_bytes_of(method, "the method")?,
            target: wire_bytes_of(target, "the path")?,
            headers: headers_of(headers)?,
            peer: optional(peer, "the peer's address", text_of)?,
            caller: optional(caller, "the caller's id", owned_bytes_of)?,
            tier: optional(tier, "the caller's tier", text_of)?,
        };
        let inner = self.inner.begin(request).map_err(to_exception)?;
        Ok(Exchange { inner })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct ServiceOptions {
    rules: String,
    #[pyo3(default)]
    rules_token: Option<String>,
    #[pyo3(default)]
    rules_token_file: Option<PathBuf>,
    #[pyo3(default)]
    rules_cache: Option<PathBuf>,
    #[pyo3(default)]
    rules_ca_file: Option<PathBuf>,
    #[pyo3(default)]
    gateway_name: Option<String>,
    #[pyo3(default)]
    traffic_reports: Option<bool>,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct LimitOptions<'py> {
    limit: Vec<String>,
    name: Option<String>,
    route: Option<String>,
    by: Option<Vec<String>>,
    cost: Bound<'py, PyAny>,
    trusted_proxies: Option<Vec<String>>,
}

#[pyclass(frozen, module = "tollgate_limiter._native")]
struct Exchange {
    inner: tollgate_bindings::Exchange,
}

#[pymethods]
impl Exchange {
    fn admit(&self) -> Call {
        Call::new(self.inner.admit())
    }

    fn push_body(&self, data: &[u8]) -> bool {
        self.inner.push_body(data)
    }

    fn body_timed_out(&self) {
        self.inner.fail_body(BodyError::Slow);
    }

    fn body_broke_off(&self) {
        self.inner.fail_body(BodyError::Broken);
    }

    fn expects_cost(&self, rule: Option<&str>) -> bool {
        self.inner.expects_cost(rule)
    }

    fn set_cost(&self, cost: Argument, rule: Option<String>) -> PyResult<()> {
        self.inner.set_cost(integer_of(cost, "cost")?, rule);
        forward_logs(cost.py())
    }

    fn respond(&self, status: u16, headers: Argument) -> PyResult<Call> {
        Ok(Call::new(self.inner.respond(status, &headers_of(headers)?)))
    }

    fn read_data(&self, data: &[u8]) -> bool {
        self.inner.read_data(data)
    }

    fn read_trailers(&self, trailers: Argument) -> PyResult<()> {
        self.inner.read_trailers(&headers_of(trailers)?);
        Ok(())
    }

    fn finish(&self) -> Call {
        Call::new(self.inner.finish())
    }

    fn fail(&self) -> Call {
        Call::new(self.inner.fail())
    }

    fn caller_left(&self) {
        self.inner.caller_left();
    }

    fn close(&self) {
        self.inner.close();
    }
}

#[derive(Default)]
#[pyclass(frozen, get_all, module = "tollgate_limiter._native")]
struct Admission {
    needs_body: bool,
    refusal: Option<Py<Refusal>>,
    changes: Option<Py<HeaderChanges>>,
    holds_places: bool,
}

#[pyclass(frozen, get_all, module = "tollgate_limiter._native")]
struct Refusal {
    status: u16,
    headers: Vec<Header>,
    body: Vec<u8>,
}

#[pyclass(frozen, get_all, module = "tollgate_limiter._native")]
struct HeaderChanges {
    remove: Vec<Vec<u8>>,
    add: Vec<Header>,
}

pub(crate) fn admission(
    py: Python<'_>,
    admission: tollgate_bindings::Admission,
) -> PyResult<Bound<'_, PyAny>> {
    let mut converted = Admission::default();
    match admission {
        tollgate_bindings::Admission::NeedsBody => converted.needs_body = true,
        tollgate_bindings::Admission::Refused(response) => {
            let mut headers = response.headers;
            let length = response.body.len().to_string();
            headers.push((b"content-length".into(), length.into()));
            let refusal = Refusal {
                status: response.status,
                headers,
                body: response.body.into(),
            };
            converted.refusal = Some(Py::new(py, refusal)?);
        }
        tollgate_bindings::Admission::Admitted {
            changes,
            holds_places,
        } => {
            converted.changes = header_changes(py, changes)?;
            converted.holds_places = holds_places;
        }
    }
    converted.into_bound_py_any(py)
}

pub(crate) fn response_plan(py: Python<'_>, plan: ResponsePlan) -> PyResult<Bound<'_, PyAny>> {
    header_changes(py, plan.changes)?.into_bound_py_any(py)
}

fn header_changes(
    py: Python<'_>,
    changes: tollgate_bindings::HeaderChanges,
) -> PyResult<Option<Py<HeaderChanges>>> {
    let tollgate_bindings::HeaderChanges { remove, add } = changes;
    if remove.is_empty() && add.is_empty() {
        return Ok(None);
    }
    Py::new(py, HeaderChanges { remove, add }).map(Some)
}

fn headers_of(pairs: Argument) -> PyResult<Vec<Header>> {
    let mut headers = Vec::new();
    for pair in pairs.try_iter()? {
        let pair = pair?;
        let name = wire_bytes_of(&pair.get_item(0)?, "a header's name")?;
        let value = wire_bytes_of(&pair.get_item(1)?, "a header's value")?;
        headers.push((name, value));
    }
    Ok(headers)
}

/// WSGI gives each byte as one character. A test client may give any text, which is taken as UTF-8.
fn wire_bytes_of(value: &Bound<'_, PyAny>, name: &str) -> PyResult<Vec<u8>> {
    if let Ok(text) = value.cast::<PyString>()
        && let Ok(text) = text.to_str()
        && let Ok(bytes) = text.chars().map(u8::try_from).collect()
    {
        return Ok(bytes);
    }
    owned_bytes_of(value, name)
}

fn text_of(value: &Bound<'_, PyAny>, name: &str) -> PyResult<String> {
    Ok(String::from_utf8_lossy(&owned_bytes_of(value, name)?).into_owned())
}
