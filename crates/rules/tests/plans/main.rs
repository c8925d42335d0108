//! Which counters a request lands on, however it is spelled, and which files are refused.

mod access;
mod addresses;
mod bodies;
mod errors;
mod identities;
mod matching;
mod steps;
mod support;
