//! Turns errors into the exceptions of `_errors.py`.

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::{PyErr, import_exception};
use tollgate_bindings::Error;

import_exception!(tollgate_limiter._errors, RefusedError);
import_exception!(tollgate_limiter._errors, UnavailableError);
import_exception!(tollgate_limiter._errors, UpgradeNeededError);

pub(crate) fn to_exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Invalid(_) => PyValueError::new_err(message),
        Error::Refused(_) => RefusedError::new_err(message),
        Error::Unavailable => UnavailableError::new_err(message),
        Error::UpgradeNeeded(_) => UpgradeNeededError::new_err(message),
        Error::Internal(_) | Error::CallEnded => PyRuntimeError::new_err(message),
    }
}
