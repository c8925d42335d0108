//! `INCR`, `INCRBY`, `DECR` and `DECRBY`.

use tollgate_protocol::{Args, ErrorReply};

use super::arguments::integer_argument;
use super::counter::{UNUSED, update};
use crate::commands::call::{Call, CommandResult};

/// `INCR key`.
pub(crate) fn incr(call: &mut Call, args: Args) -> CommandResult {
    add(call, &args[0], 1)
}

/// `DECR key`.
pub(crate) fn decr(call: &mut Call, args: Args) -> CommandResult {
    add(call, &args[0], -1)
}

/// `INCRBY key increment`.
pub(crate) fn incrby(call: &mut Call, args: Args) -> CommandResult {
    let increment = integer_argument(&args[1], "value")?;
    add(call, &args[0], increment)
}

/// `DECRBY key decrement`.
pub(crate) fn decrby(call: &mut Call, args: Args) -> CommandResult {
    let decrement = integer_argument(&args[1], "value")?;
    let Some(increment) = decrement.checked_neg() else {
        return Err(ErrorReply::generic("decrement would overflow"));
    };
    add(call, &args[0], increment)
}

fn add(call: &mut Call, key: &[u8], increment: i64) -> CommandResult {
    let sum = update(call, key, |stored| {
        let counter = stored.get_or_insert(UNUSED);
        counter.value = counter.value.checked_add(increment)?;
        Some(counter.value)
    })?;
    let sum = sum.ok_or_else(|| ErrorReply::generic("increment or decrement would overflow"))?;
    call.out.integer(sum);
    Ok(())
}
