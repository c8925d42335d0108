//! Redis's string commands, on keys that hold one integer.
//!
//! Replies and errors are those of Redis 8.8. So is the order in which faults are found.

mod arguments;
mod counter;
mod expire;
mod get;
mod incr;
mod increx;
mod set;

pub(super) use self::expire::{expire, expireat, persist, pexpire, pexpireat};
pub(super) use self::get::{get, mget};
pub(super) use self::incr::{decr, decrby, incr, incrby};
pub(super) use self::increx::increx;
pub(super) use self::set::{psetex, set, setex, setnx};
