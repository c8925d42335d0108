//! The native module of the npm package `tollgate-limiter`: a thin wrapping of `tollgate-bindings`.
//!
//! The JavaScript in `lib/` checks arguments and makes promises, and `lib/addon.d.ts` has this
//! module's types. Every function that JavaScript calls catches panics, which become exceptions.

#![expect(
    unreachable_pub,
    reason = "napi exports only what is `pub`, and to JavaScript alone"
)]

mod arguments;
mod calls;
mod error;
mod gate;
mod http_messages;
mod limiter;
pub mod outcome;
mod reports;
mod reservation;
mod rows;
pub mod warnings;
