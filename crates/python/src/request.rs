//! Reads a call's limits and options.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PySequence, PyString, PyType};
use tollgate_bindings::{BanSpec, LimitSpec, Request, RequestSpec};

use crate::arguments::{duration_of, integer_of, optional, owned_bytes_of, wrong_type};
use crate::errors::to_exception;

/// With more limits than this in use, the cache starts again.
const MAX_CACHED: usize = 1024;

/// A request of `limits`, with the keyword arguments that `HitOptions` lists.
pub(crate) fn request_of(
    limits: &Bound<'_, PyAny>,
    options: &Bound<'_, PyDict>,
) -> PyResult<Request> {
    // Most calls have one limit as text, and at most a cost.
    if let Ok(text) = limits.cast::<PyString>() {
        if options.is_empty() {
            return cached_request(text.to_str()?);
        }
        if options.len() == 1
            && let Some(cost) = options.get_item(intern!(limits.py(), "cost"))?
        {
            let request = cached_request(text.to_str()?)?;
            let with_cost = request.cost(integer_of(&cost, "cost")?);
            return with_cost.map_err(|error| to_exception(error.into()));
        }
    }
    let mut spec = spec_of(limit_specs_of(limits)?);
    for (name, value) in options {
        set_option(&mut spec, name.extract()?, &value)?;
    }
    spec.build().map_err(to_exception)
}

/// The true costs of a settlement, if it names any limits.
pub(crate) fn true_costs_of(
    limits: &Bound<'_, PyAny>,
    cost: &Bound<'_, PyAny>,
) -> PyResult<Option<Request>> {
    let cost = optional(cost, "cost", integer_of)?;
    if limits.is_none() {
        return match cost {
            Some(_) => Err(PyTypeError::new_err(
                "a cost needs the limits that it is for",
            )),
            None => Ok(None),
        };
    }
    let mut spec = spec_of(limit_specs_of(limits)?);
    spec.cost = cost;
    spec.build().map(Some).map_err(to_exception)
}

/// Raises if a `Limit` is faulty.
#[pyfunction]
pub(crate) fn check_limit(limit: &Bound<'_, PyAny>) -> PyResult<()> {
    let mut spec = limit_spec_of(limit)?;
    // Any key is valid, but a request cannot start with another key's limit.
    spec.key = None;
    spec_of(vec![spec]).build().map_err(to_exception)?;
    Ok(())
}

fn cached_request(text: &str) -> PyResult<Request> {
    static CACHE: Mutex<BTreeMap<String, Request>> = Mutex::new(BTreeMap::new());
    let mut cache = CACHE.lock();
    if let Some(request) = cache.get(text) {
        return Ok(request.clone());
    }
    let spec = spec_of(vec![plain_limit(text)]);
    let request = spec.build().map_err(to_exception)?;
    if cache.len() == MAX_CACHED {
        cache.clear();
    }
    cache.insert(text.to_owned(), request.clone());
    Ok(request)
}

fn spec_of(limits: Vec<LimitSpec>) -> RequestSpec {
    RequestSpec {
        limits,
        ..RequestSpec::default()
    }
}

fn plain_limit(text: &str) -> LimitSpec {
    LimitSpec {
        text: text.to_owned(),
        ..LimitSpec::default()
    }
}

fn limit_specs_of(limits: &Bound<'_, PyAny>) -> PyResult<Vec<LimitSpec>> {
    if limits.is_instance_of::<PyString>() || !limits.is_instance_of::<PySequence>() {
        return Ok(vec![limit_spec_of(limits)?]);
    }
    let mut specs = Vec::new();
    for limit in limits.try_iter()? {
        specs.push(limit_spec_of(&limit?)?);
    }
    Ok(specs)
}

fn limit_spec_of(limit: &Bound<'_, PyAny>) -> PyResult<LimitSpec> {
    static LIMIT_CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if let Ok(text) = limit.cast::<PyString>() {
        return Ok(plain_limit(text.to_str()?));
    }
    let py = limit.py();
    if !limit.is_instance(LIMIT_CLASS.import(py, "tollgate_limiter._options", "Limit")?)? {
        let expected = "a str such as \"100/min\", or a Limit";
        return Err(wrong_type(limit, "a limit", expected));
    }
    let name = limit.getattr(intern!(py, "name"))?;
    let units = limit.getattr(intern!(py, "units"))?;
    let key = limit.getattr(intern!(py, "key"))?;
    Ok(LimitSpec {
        text: limit.getattr(intern!(py, "text"))?.extract()?,
        name: optional(&name, "name", owned_bytes_of)?,
        units: optional(&units, "units", integer_of)?,
        key: optional(&key, "key", owned_bytes_of)?,
    })
}

fn set_option(spec: &mut RequestSpec, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
    match name {
        "cost" => spec.cost = Some(integer_of(value, name)?),
        "id" => spec.id = optional(value, name, owned_bytes_of)?,
        "keep" => spec.keep = optional(value, name, duration_of)?,
        "max_wait" => spec.max_wait = optional(value, name, duration_of)?,
        "ban" => spec.ban = optional(value, name, ban_of)?,
        "sync_interval" => spec.sync = optional(value, name, duration_of)?,
        _ => {
            return Err(PyTypeError::new_err(format!(
                "unexpected keyword argument '{name}': \
                 the options are cost, id, keep, max_wait, ban and sync_interval"
            )));
        }
    }
    Ok(())
}

fn ban_of(ban: &Bound<'_, PyAny>, name: &str) -> PyResult<BanSpec> {
    static BAN_CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if !ban.is_instance(BAN_CLASS.import(ban.py(), "tollgate_limiter._options", "Ban")?)? {
        return Err(wrong_type(ban, name, "a Ban"));
    }
    Ok(BanSpec {
        after: integer_of(&ban.getattr("strikes")?, "strikes")?,
        within: duration_of(&ban.getattr("within")?, "within")?,
        duration: duration_of(&ban.getattr("duration")?, "duration")?,
    })
}
