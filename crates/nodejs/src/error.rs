//! Throws errors with a `code`, as Node's own have.

use napi::{Env, Status};
use tollgate_bindings::Error;

/// Throws `error` in JavaScript, and gives what the native function must then return.
pub(crate) fn throw(env: &Env, error: Error) -> napi::Error {
    let message = error.to_string().replace('\0', "\\0");
    let thrown = match error {
        Error::Invalid(_) => env.throw_range_error(&message, Some("ERR_TOLLGATE_INVALID")),
        Error::Refused(_) => env.throw_error(&message, Some("ERR_TOLLGATE_REFUSED")),
        Error::Unavailable => env.throw_error(&message, Some("ERR_TOLLGATE_UNAVAILABLE")),
        Error::UpgradeNeeded(_) => env.throw_error(&message, Some("ERR_TOLLGATE_UPGRADE_NEEDED")),
        Error::Internal(_) | Error::CallEnded => {
            env.throw_error(&message, Some("ERR_TOLLGATE_INTERNAL"))
        }
    };
    match thrown {
        Ok(()) => napi::Error::from_status(Status::PendingException),
        Err(failure) => failure,
    }
}
