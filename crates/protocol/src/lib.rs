//! The wire: how requests are framed, what the `RL.*` commands' arguments mean, how replies are
//! written and read, and which node has which key.
//!
//! This crate is a part of Tollgate's implementation. Applications use `tollgate-client`.

mod args;
mod decision_reply;
mod decode;
mod encode;
mod error_code;
mod error_reply;
mod framing;
mod grammar;
mod inline;
mod keyword;
mod number;
mod quoted;
mod reply;
mod ring;
mod scanner;
mod slot;
mod template;
mod template_table;

pub use crate::args::Args;
pub use crate::decode::{decode_decision, decode_full_decision, info_field};
pub use crate::encode::{encode_command, encode_request, encode_settlement};
pub use crate::error_code::{ErrorCode, moved_to};
pub use crate::error_reply::ErrorReply;
pub use crate::framing::{
    MAX_ARG_BYTES, MAX_ARGS, MAX_INLINE_BYTES, MAX_REQUEST_BYTES, ProtocolError,
};
pub use crate::grammar::{GrammarError, parse_duration, parse_request};
pub use crate::keyword::other_keys;
pub use crate::number::parse_whole;
pub use crate::quoted::Quoted;
pub use crate::reply::{Replies, RespVersion};
pub use crate::ring::{place_slots, rank_nodes};
pub use crate::scanner::Scanner;
pub use crate::slot::{SLOTS, slot_of};
pub use crate::template::{RequestTemplate, TemplateMatch};
pub use crate::template_table::TemplateTable;
