//! What the Python and Node packages share: the client and the engine, in a form that suits a host
//! language which has its own threads, its own event loop, and perhaps `fork`.
//!
//! - A [`Limiter`] decides by keys, and a [`Gate`] decides HTTP requests, each as an [`Exchange`].
//! - Whatever may wait gives a [`Call`]. The host [starts](Call::start) it, and if it is not done
//!   then, [blocks on it](Call::wait) or hands it to its event loop's [`Completions`].
//! - No thread of this crate runs the host's code, so none can keep the host alive or be caught by
//!   its shutdown. The host collects the log with [`take_logs`].
//! - After a fork, a limiter or a gate is made again on its first use. What the parent had is never
//!   used or dropped, since its threads are gone and its sockets are the parent's.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-limiter`.

mod call;
mod call_queue;
mod completions;
mod driver;
mod error;
mod forks;
mod gate;
mod key;
mod limiter;
mod logs;
mod outcome;
mod process;
mod request;
mod reservation;
mod settings;

pub use tollgate_client::{
    Count, CounterReport, Decision, FailurePolicy, FullDecision, KeyRate, KeyReport, LimitStatus,
    NodeReport, PenaltyReport, Request, Source,
};
pub use tollgate_engine::{BODY_TIMEOUT, BodyError};

pub use crate::call::Call;
pub use crate::call_queue::CallQueue;
pub use crate::completions::{Completions, RunningCall};
pub use crate::error::Error;
pub use crate::gate::{
    Admission, Exchange, Gate, Header, HeaderChanges, HttpRequest, HttpResponse, LimitRule,
    ResponsePlan, RulesSource, ServiceSettings,
};
pub use crate::limiter::Limiter;
pub use crate::logs::{LogLevel, LogLine, has_logs, take_logs};
pub use crate::outcome::{Outcome, source_name};
pub use crate::request::{BanSpec, LimitSpec, RequestSpec};
pub use crate::reservation::Reservation;
pub use crate::settings::{Settings, parse_policy};
