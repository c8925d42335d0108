//! The value of a plain counter.

use std::time::Duration;

use crate::{Error, Source};

/// How a plain counter stands. See [`Limiter::increment`](crate::Limiter::increment).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Count {
    /// Its value, which is 0 if it is missing.
    pub value: i64,
    /// How long until it expires. `None` if it never does, or is missing.
    pub expires_in: Option<Duration>,
    /// Where it is counted: [`Source::Store`] or [`Source::FailedLocal`].
    pub source: Source,
}

pub(crate) fn overflow() -> Error {
    Error::Refused("the increment would overflow the counter, which is unchanged".into())
}
