//! What can go wrong, by the kinds that a host raises as exceptions.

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
            other => Error::invalid(other),
        }
    }
}
