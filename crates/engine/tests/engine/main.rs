//! The engine, over a real node and over a store in the process.

mod cancellation;
mod costs;
mod failures;
mod holds;
#[cfg(feature = "jwt")]
mod jwt;
mod places;
mod reports;
mod streams;
mod support;
mod together;
