//! The wire: how requests are framed, what the `RL.*` commands' arguments mean, how replies are
//! written and read, and which node has which key.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-client`.

mod calling;
mod error_code;
mod grammar;
mod inline;
mod number;
mod pattern;
mod reply;
mod ring;
mod scanner;
mod slot;
#[cfg(feature = "tls")]
pub mod tls;

pub use crate::calling::{
    command_name, decode_decision, encode_command, encode_request, info_field, request_words,
};
pub use crate::error_code::{ErrorCode, moved_to};
pub use crate::grammar::{GrammarError, parse_duration, parse_request};
pub use crate::number::parse_whole;
pub use crate::pattern::Pattern;
pub use crate::reply::{Quoted, Replies, Version};
pub use crate::ring::{place_slots, rank_nodes};
pub use crate::scanner::{
    Args, MAX_ARG_BYTES, MAX_ARGS, MAX_INLINE_BYTES, MAX_REQUEST_BYTES, ProtocolError, Scanner,
};
pub use crate::slot::{SLOTS, slot_of};
