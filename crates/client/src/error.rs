//! What can go wrong.

use tollgate_core::InvalidLimit;

/// A fault that somebody has to mend. A denial is not one, and nor is an outage that the
/// [`FailurePolicy`](crate::FailurePolicy) can answer.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// use tollgate_client::{Error, Limiter};
///
/// assert!(Limiter::connect(["redis://127.0.0.1:0"]).is_ok());
/// assert!(matches!(Limiter::connect(["http://127.0.0.1:0"]), Err(Error::Setup(_))));
/// # }
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A key, limit or option is out of range.
    #[error(transparent)]
    Invalid(#[from] InvalidLimit),
    /// The limiter or the request is set up wrongly.
    #[error("{0}")]
    Setup(String),
    /// A node refused the password or the command, or its certificate is not trusted.
    #[error("{0}")]
    Refused(String),
    /// The store did not answer in time a call that no policy can stand in for.
    #[error("the store did not answer in time")]
    Unavailable,
    /// The call uses a feature that its node, or a member of its cluster, is too old for.
    #[error("{0}")]
    UpgradeNeeded(String),
}
