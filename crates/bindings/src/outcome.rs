//! What a call gives.

use std::time::Duration;

use tollgate_client::{Count, Decision, FullDecision, KeyReport, NodeReport, Source};

use crate::{Admission, Reservation, ResponsePlan};

/// The result of any call. Each method names the variant that it gives.
#[derive(Debug)]
pub enum Outcome {
    /// There is nothing to say.
    Done,
    /// Yes or no.
    Flag(bool),
    /// How many.
    Number(u64),
    /// How long.
    Duration(Duration),
    /// Whether a request passes.
    Decision(Decision),
    /// The same, with each limit's status.
    FullDecision(FullDecision),
    /// A hit that is not finished.
    Reservation(Reservation),
    /// A plain counter.
    Count(Count),
    /// All that a key holds.
    KeyReport(KeyReport),
    /// How each node is doing.
    NodeReports(Vec<NodeReport>),
    /// Whether an HTTP request goes ahead.
    Admission(Admission),
    /// What to do with its response.
    ResponsePlan(ResponsePlan),
}

/// What both packages call a decision's source.
pub fn source_name(source: Source) -> &'static str {
    match source {
        Source::Store => "store",
        Source::RecentDenial => "recent_denial",
        Source::Synced => "synced",
        Source::FailedLocal => "failed_local",
        Source::FailedOpen => "failed_open",
        Source::FailedClosed => "failed_closed",
        _ => "unknown",
    }
}
