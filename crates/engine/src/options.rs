//! The ways in which front ends differ.

use tokio::time::Instant;

/// How a plan is taken. The default is for a front end that calls the backend itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Which steps go to the store.
    pub order: Order,
    /// Whether every hit is counted, even if it is denied. Nothing is then ever given back.
    pub count_denied: bool,
    /// Whether a call that is cancelled stays charged. It is for a front end that answers another
    /// proxy, which may let the request through when it stops waiting.
    pub keep_if_cancelled: bool,
    /// Whether the application may [report](crate::ReportedCosts) any rule's true cost.
    pub expects_report: bool,
    /// The failure policy decides what the store has not answered by this time. The limiter's own
    /// timeout applies too.
    pub deadline: Option<Instant>,
}

/// Which steps of a plan go to the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// They go together, but a step that is likely to refuse is answered before later ones are sent.
    /// Only the denial with the longest wait is reported.
    #[default]
    UntilRefused,
    /// All go at once. Every step is reported, in the order of the plan.
    Together,
}
