//! Hands the log's warnings to JavaScript.

use napi_derive::napi;
use tollgate_bindings::{LogLevel, take_logs};

/// The warnings and errors since the last call, oldest first.
#[napi(catch_unwind)]
pub fn take_warnings() -> Vec<String> {
    let mut warnings = Vec::new();
    for line in take_logs() {
        if line.level != LogLevel::Info {
            warnings.push(line.message);
        }
    }
    warnings
}
