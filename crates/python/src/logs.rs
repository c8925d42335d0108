//! Passes the log on to Python's `logging`.

use pyo3::prelude::*;
use tollgate_bindings::{LogLevel, has_logs, take_logs};

/// No background thread runs Python, so each call does this as it ends.
pub(crate) fn forward_logs(py: Python<'_>) -> PyResult<()> {
    if !has_logs() {
        return Ok(());
    }
    let logging = py.import("logging")?;
    let logger = logging.call_method1("getLogger", ("tollgate_limiter",))?;
    for line in take_logs() {
        let method = match line.level {
            LogLevel::Info => "info",
            LogLevel::Warning => "warning",
            LogLevel::Error => "error",
        };
        logger.call_method1(method, (line.message,))?;
    }
    Ok(())
}
