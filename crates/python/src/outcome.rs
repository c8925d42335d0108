//! Turns the result of a call into Python's values. Most are the dataclasses of `_results.py`.

use pyo3::IntoPyObjectExt;
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyTuple};
use tollgate_bindings::{Count, KeyRate, KeyReport, LimitStatus, NodeReport, Outcome, source_name};

use crate::decision::Decision;
use crate::gate;
use crate::reservation::Reservation;

type Object<'py> = PyResult<Bound<'py, PyAny>>;

pub(crate) fn to_python(py: Python<'_>, outcome: Outcome) -> Object<'_> {
    match outcome {
        Outcome::Done => py.None().into_bound_py_any(py),
        Outcome::Flag(flag) => flag.into_bound_py_any(py),
        Outcome::Number(number) => number.into_bound_py_any(py),
        Outcome::Duration(duration) => duration.as_secs_f64().into_bound_py_any(py),
        Outcome::Decision(decision) => {
            Decision::of(decision, PyTuple::empty(py)).into_bound_py_any(py)
        }
        Outcome::FullDecision(full) => {
            Decision::of(full.decision, statuses(py, &full.limits)?).into_bound_py_any(py)
        }
        Outcome::Reservation(held) => {
            let decision = Decision::of(held.decision(), statuses(py, held.limits())?);
            Reservation::new(held, Py::new(py, decision)?).into_bound_py_any(py)
        }
        Outcome::Count(found) => count(py, found),
        Outcome::KeyReport(report) => key_report(py, report),
        Outcome::NodeReports(reports) => {
            let reports = reports.into_iter().map(|report| node_report(py, report));
            reports.collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Outcome::Admission(admission) => gate::admission(py, admission),
        Outcome::ResponsePlan(plan) => gate::response_plan(py, plan),
    }
}

/// An instance of a class of `_results.py`.
fn instance<'py>(py: Python<'py>, class: &str, fields: impl PyCallArgs<'py>) -> Object<'py> {
    static RESULTS: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let import = || py.import("tollgate_limiter._results").map(Bound::unbind);
    let module = RESULTS.get_or_try_init(py, import)?;
    module.bind(py).getattr(class)?.call1(fields)
}

fn statuses<'py>(py: Python<'py>, limits: &[LimitStatus]) -> PyResult<Bound<'py, PyTuple>> {
    let mut statuses = Vec::new();
    for status in limits {
        let fields = (
            status.allowed,
            status.retry_after.map(|wait| wait.as_secs_f64()),
            status.limit,
            status.remaining,
            status.reset_after.as_secs_f64(),
        );
        statuses.push(instance(py, "LimitStatus", fields)?);
    }
    PyTuple::new(py, statuses)
}

fn count(py: Python<'_>, count: Count) -> Object<'_> {
    let expires_in = count.expires_in.map(|left| left.as_secs_f64());
    let fields = (count.value, expires_in, source_name(count.source));
    instance(py, "Count", fields)
}

fn key_report(py: Python<'_>, report: KeyReport) -> Object<'_> {
    let mut counters = Vec::new();
    for counter in &report.counters {
        let fields = (
            String::from_utf8_lossy(&counter.name),
            counter.algorithm.to_string(),
            counter.window.as_secs_f64(),
            counter.used,
            counter.reset_after.as_secs_f64(),
        );
        counters.push(instance(py, "CounterReport", fields)?);
    }
    let mut penalty = None;
    if let Some(found) = report.penalty {
        let fields = (
            found.ban.as_secs_f64(),
            found.strikes,
            found.strikes_reset_after.as_secs_f64(),
        );
        penalty = Some(instance(py, "PenaltyReport", fields)?);
    }
    instance(py, "KeyReport", (counters, penalty, report.reservations))
}

fn node_report(py: Python<'_>, report: NodeReport) -> Object<'_> {
    let error = report.info.as_ref().err().map(ToString::to_string);
    let fields = (
        report.address,
        report.info.ok(),
        error,
        key_rates(py, &report.hottest)?,
        key_rates(py, &report.most_denied)?,
    );
    instance(py, "NodeReport", fields)
}

fn key_rates<'py>(py: Python<'py>, rates: &[KeyRate]) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let mut converted = Vec::new();
    for rate in rates {
        let fields = (PyBytes::new(py, &rate.key), rate.per_second);
        converted.push(instance(py, "KeyRate", fields)?);
    }
    Ok(converted)
}
