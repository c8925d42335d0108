//! Which counters a request lands on, however it is spelled, and which files are refused.

mod access;
mod addresses;
mod blocks;
mod bodies;
mod claims;
mod costs;
mod errors;
mod feed;
mod identities;
mod matching;
mod pieces;
mod responses;
mod steps;
mod support;
mod terms;
