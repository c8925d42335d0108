//! The wire: how requests are framed, what the `RL.*` commands' arguments mean, and how replies are
//! written.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-client`.

mod grammar;
mod inline;
mod number;
mod pattern;
mod reply;
mod scanner;
mod slot;

pub use crate::grammar::{GrammarError, parse_duration, parse_request};
pub use crate::number::parse_whole;
pub use crate::pattern::Pattern;
pub use crate::reply::{Quoted, Replies, Version};
pub use crate::scanner::{
    Args, MAX_ARG_BYTES, MAX_ARGS, MAX_INLINE_BYTES, MAX_REQUEST_BYTES, ProtocolError, Scanner,
};
pub use crate::slot::{SLOTS, slot_of};
