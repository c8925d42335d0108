//! A call, and how to block on it. `_calls.py` runs one on asyncio.

use std::mem;
use std::time::Duration;

use parking_lot::Mutex;
use pyo3::prelude::*;
use tollgate_bindings::{Error, Outcome};

use crate::errors::to_exception;
use crate::logs::forward_logs;
use crate::outcome::to_python;

/// How long a blocking call goes without looking for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// It does nothing until it is started or waited for. Dropping it cancels it.
#[pyclass(frozen, generic, module = "tollgate_limiter._native")]
pub(crate) struct Call {
    /// The lock is never held while waiting.
    state: Mutex<State>,
}

enum State {
    Pending(tollgate_bindings::Call),
    Finished(Result<Outcome, Error>),
}

impl Call {
    pub(crate) fn new(call: tollgate_bindings::Call) -> Call {
        let state = Mutex::new(State::Pending(call));
        Call { state }
    }

    pub(crate) fn finished(result: Result<Outcome, Error>) -> Call {
        let state = Mutex::new(State::Finished(result));
        Call { state }
    }

    pub(crate) fn take_pending(&self) -> PyResult<tollgate_bindings::Call> {
        match self.take_state() {
            State::Pending(call) => Ok(call),
            State::Finished(_) => Err(to_exception(Error::CallEnded)),
        }
    }

    fn take_state(&self) -> State {
        let ended = State::Finished(Err(Error::CallEnded));
        mem::replace(&mut self.state.lock(), ended)
    }
}

#[pymethods]
impl Call {
    /// Does what needs no waiting, and says whether `result` can now be read.
    fn start(&self) -> bool {
        let mut state = self.state.lock();
        if let State::Pending(call) = &mut *state {
            let Some(result) = call.start() else {
                return false;
            };
            *state = State::Finished(result);
        }
        true
    }

    /// Gives or raises the result of a finished call, once.
    fn result<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match self.take_state() {
            State::Finished(result) => deliver(py, result),
            State::Pending(_) => Err(to_exception(Error::CallEnded)),
        }
    }

    /// Blocks without the GIL, and gives the result. An exception from a signal cancels the call.
    fn wait<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let mut call = match self.take_state() {
            State::Pending(call) => call,
            State::Finished(result) => return deliver(py, result),
        };
        if let Some(result) = call.start() {
            return deliver(py, result);
        }
        loop {
            if let Some(result) = py.detach(|| call.wait(SIGNAL_INTERVAL)) {
                return deliver(py, result);
            }
            py.check_signals()?;
        }
    }
}

fn deliver(py: Python<'_>, result: Result<Outcome, Error>) -> PyResult<Bound<'_, PyAny>> {
    forward_logs(py)?;
    to_python(py, result.map_err(to_exception)?)
}
