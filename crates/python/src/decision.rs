//! The answer to a hit. It is a native class because every hit makes one.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tollgate_bindings::source_name;

const FIELDS: [&str; 10] = [
    "allowed",
    "limit",
    "remaining",
    "retry_after",
    "reset_after",
    "hold",
    "which",
    "banned",
    "source",
    "limits",
];

/// Whether a request passes, and how its most constraining limit stands. It is true if it is allowed.
#[pyclass(frozen, get_all, module = "tollgate_limiter")]
pub(crate) struct Decision {
    allowed: bool,
    limit: u64,
    remaining: u64,
    retry_after: Option<f64>,
    reset_after: f64,
    hold: f64,
    which: usize,
    banned: bool,
    source: String,
    limits: Py<PyTuple>,
}

impl Decision {
    pub(crate) fn of(decision: tollgate_bindings::Decision, limits: Bound<'_, PyTuple>) -> Self {
        Decision {
            allowed: decision.allowed,
            limit: decision.limit,
            remaining: decision.remaining,
            retry_after: decision.retry_after.map(|wait| wait.as_secs_f64()),
            reset_after: decision.reset_after.as_secs_f64(),
            hold: decision.hold.as_secs_f64(),
            which: decision.which,
            banned: decision.banned,
            source: source_name(decision.source).to_owned(),
            limits: limits.unbind(),
        }
    }
}

#[pymethods]
impl Decision {
    /// For `pickle`, and for an application's own tests.
    #[new]
    #[pyo3(signature = (
        *, allowed, limit=0, remaining=0, retry_after=None, reset_after=0.0, hold=0.0, which=0,
        banned=false, source="store", limits=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn new(
        py: Python<'_>,
        allowed: bool,
        limit: u64,
        remaining: u64,
        retry_after: Option<f64>,
        reset_after: f64,
        hold: f64,
        which: usize,
        banned: bool,
        source: &str,
        limits: Option<Py<PyTuple>>,
    ) -> Decision {
        Decision {
            allowed,
            limit,
            remaining,
            retry_after,
            reset_after,
            hold,
            which,
            banned,
            source: source.to_owned(),
            limits: limits.unwrap_or_else(|| PyTuple::empty(py).unbind()),
        }
    }

    fn __bool__(&self) -> bool {
        self.allowed
    }

    fn __eq__(slf: &Bound<'_, Self>, other: &Bound<'_, Self>) -> PyResult<bool> {
        fields_of(slf)?.eq(fields_of(other)?)
    }

    fn __repr__(slf: &Bound<'_, Self>) -> PyResult<String> {
        let mut shown = Vec::new();
        for (name, value) in fields_of(slf)? {
            shown.push(format!("{name}={}", value.repr()?));
        }
        Ok(format!("Decision({})", shown.join(", ")))
    }

    fn __getnewargs_ex__<'py>(
        slf: &Bound<'py, Self>,
    ) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
        Ok((PyTuple::empty(slf.py()), fields_of(slf)?))
    }
}

fn fields_of<'py>(decision: &Bound<'py, Decision>) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(decision.py());
    for name in FIELDS {
        fields.set_item(name, decision.getattr(name)?)?;
    }
    Ok(fields)
}
