//! A naive model of the documented commands, and random scripts to run against it.
//!
//! The model solves for nothing. It keeps every hit, and finds a wait by searching for the first
//! millisecond at which the hit passes. The store's model test includes this module too.

mod calendar;
mod counter;
mod key;
mod script;
mod search;

pub(crate) use self::key::{CounterId, ModelKey};
pub(crate) use self::script::{Action, KEYS, Script, calendar_scripts, check_random_scripts};
