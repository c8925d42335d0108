//! Reads Python's values. A fault is a `TypeError` or a `ValueError` that names the argument.

use std::borrow::Cow;
use std::time::Duration;

use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDelta, PyString};

pub(crate) type Argument<'a, 'py> = &'a Bound<'py, PyAny>;

/// A `bytes`, or a `str` as UTF-8. Lone surrogates are encoded too, so that every `str` is a key.
pub(crate) fn bytes_of<'a>(value: &'a Bound<'_, PyAny>, name: &str) -> PyResult<Cow<'a, [u8]>> {
    if let Ok(text) = value.cast::<PyString>() {
        if let Ok(text) = text.to_str() {
            return Ok(text.as_bytes().into());
        }
        let encoded = text.call_method1("encode", ("utf-8", "surrogatepass"))?;
        return Ok(encoded.cast::<PyBytes>()?.as_bytes().to_vec().into());
    }
    match value.cast::<PyBytes>() {
        Ok(bytes) => Ok(bytes.as_bytes().into()),
        Err(_) => Err(wrong_type(value, name, "a str or bytes")),
    }
}

pub(crate) fn owned_bytes_of(value: &Bound<'_, PyAny>, name: &str) -> PyResult<Vec<u8>> {
    bytes_of(value, name).map(Cow::into_owned)
}

/// An `int` that fits `T`.
pub(crate) fn integer_of<T: TryFrom<i64>>(value: &Bound<'_, PyAny>, name: &str) -> PyResult<T> {
    let too_large = || PyValueError::new_err(format!("{name} is too large"));
    let number = match value.extract::<i64>() {
        Ok(number) => number,
        Err(error) if error.is_instance_of::<PyOverflowError>(value.py()) => {
            return Err(too_large());
        }
        Err(_) => return Err(wrong_type(value, name, "an int")),
    };
    match T::try_from(number) {
        Ok(number) => Ok(number),
        Err(_) if number < 0 => Err(PyValueError::new_err(format!("{name} cannot be negative"))),
        Err(_) => Err(too_large()),
    }
}

/// Seconds, or a `timedelta`. One that is too long saturates, and is refused where there is a bound.
pub(crate) fn duration_of(value: &Bound<'_, PyAny>, name: &str) -> PyResult<Duration> {
    let seconds = match value.extract::<f64>() {
        Ok(seconds) => seconds,
        Err(error) if error.is_instance_of::<PyOverflowError>(value.py()) => {
            return Err(PyValueError::new_err(format!("{name} is too large")));
        }
        Err(_) if value.is_instance_of::<PyDelta>() => {
            value.call_method0("total_seconds")?.extract()?
        }
        Err(_) => return Err(wrong_type(value, name, "seconds or a timedelta")),
    };
    if seconds.is_nan() || seconds < 0.0 {
        let message = format!("{name} must be 0 seconds or more, not {seconds}");
        return Err(PyValueError::new_err(message));
    }
    Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Reads a value with `read`, unless it is `None`.
pub(crate) fn optional<'py, T>(
    value: &Bound<'py, PyAny>,
    name: &str,
    read: impl FnOnce(&Bound<'py, PyAny>, &str) -> PyResult<T>,
) -> PyResult<Option<T>> {
    if value.is_none() {
        return Ok(None);
    }
    read(value, name).map(Some)
}

pub(crate) fn wrong_type(value: &Bound<'_, PyAny>, name: &str, expected: &str) -> PyErr {
    match value.get_type().name() {
        Ok(found) => PyTypeError::new_err(format!("{name} must be {expected}, not {found}")),
        Err(error) => error,
    }
}
