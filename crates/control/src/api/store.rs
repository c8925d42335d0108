//! `/v1/store`: the routes through which the console sees the nodes and changes their counters.

mod actions;
mod lookup;
mod overview;
mod subject;

pub(super) use self::actions::{ban, reset, unban};
pub(super) use self::lookup::lookup;
pub(super) use self::overview::overview;
