//! A naive model of the documented commands, and random scripts to run against it.
//!
//! The model solves for nothing. It keeps every hit, and finds a wait by searching for the first
//! millisecond at which the hit passes. The store's model test includes this module too, and has
//! the scripts with reservations and several keys.

pub(crate) mod calendar;
mod counter;
pub(crate) mod decide;
mod edges;
pub(crate) mod entry;
pub(crate) mod key;
pub(crate) mod script;
mod search;
