//! What can go wrong, by the kinds that a host raises as exceptions.

use tollgate_client::InvalidLimit;

/// A fault that somebody has to mend. A denial is not one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An argument, a setting or a rules file is faulty.
    #[error("{0}")]
    Invalid(String),
    /// A node or the rules service refuses this client or this call.
    #[error("{0}")]
    Refused(String),
    /// The store did not answer a call that no policy can stand in for.
    #[error("the store did not answer in time")]
    Unavailable,
    /// The call uses a feature that its node is too old for.
    #[error("{0}")]
    UpgradeNeeded(String),
    /// A panic, or a lack of threads or files.
    #[error("{0}")]
    Internal(String),
    /// The host has run a call that has given its result already.
    #[error("this call has ended")]
    CallEnded,
}

impl Error {
    pub(crate) fn invalid(cause: impl ToString) -> Error {
        Error::Invalid(cause.to_string())
    }

    pub(crate) fn inherited() -> Error {
        Error::invalid("this belongs to the process from which this one was forked")
    }
}

impl From<tollgate_client::Error> for Error {
    fn from(error: tollgate_client::Error) -> Error {
        match error {
            tollgate_client::Error::Refused(cause) => Error::Refused(cause),
            tollgate_client::Error::Unavailable => Error::Unavailable,
            tollgate_client::Error::UpgradeNeeded(cause) => Error::UpgradeNeeded(cause),
            tollgate_client::Error::Invalid(cause) => cause.into(),
            other => Error::invalid(other),
        }
    }
}

/// Some of these name a command's keywords, which a package's user has never seen.
impl From<InvalidLimit> for Error {
    fn from(cause: InvalidLimit) -> Error {
        Error::invalid(match cause {
            InvalidLimit::Name => "a limit's name must have 1 to 64 bytes",
            InvalidLimit::SameCounter => {
                "two limits have the same algorithm and window, and so the same counter: give one a name"
            }
            InvalidLimit::ConcurrentWithoutId => {
                "a concurrent limit needs a reservation: use reserve, or give the hit an id"
            }
            InvalidLimit::ConcurrentCharge => {
                "a concurrent limit cannot be charged or refunded: use reserve"
            }
            InvalidLimit::MaxWait => "the longest wait must be from 0 to 400 days",
            InvalidLimit::MaxWaitAlgorithm => "a longest wait needs a leaky limit",
            InvalidLimit::Keep => "the time to keep a reservation must be from 1 ms to 400 days",
            InvalidLimit::KeepWithoutId => "a time to keep a reservation needs an id",
            other => return Error::invalid(other),
        })
    }
}
