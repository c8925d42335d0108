//! `CL.THROTTLE`: redis-cell's command, on a `token` counter.

use std::ops::RangeInclusive;

use tollgate_core::{
    Algorithm, Decision, Limit, MAX_AMOUNT, MAX_DURATION_MS, Operation, Request, Window,
};
use tollgate_protocol::{Args, ErrorReply, Quoted, Replies, parse_whole};

use super::call::{Call, CommandResult};

const MS_PER_SECOND: u64 = 1000;
/// The retry time of a hit that was allowed, or that waiting cannot help.
const NO_RETRY: i64 = -1;

/// `CL.THROTTLE key max_burst count period [quantity]`.
pub(super) fn throttle(call: &mut Call, args: Args) -> CommandResult {
    let key = &args[0];
    let request = parse_throttle(args)?;
    let store = &call.node.store;
    let decision = store.decide(store.key(key), Operation::Hit, &request, call.now)?;
    let recorder = &mut call.batch.recorder;
    recorder.record(call.stats, key, &request, &decision, call.now);
    write_reply(call.out, &decision);
    Ok(())
}

fn parse_throttle(args: Args) -> Result<Request, ErrorReply> {
    let max_burst = parse_number(&args[1], "max_burst", 0..=MAX_AMOUNT - 1)?;
    let count = parse_number(&args[2], "count", 1..=MAX_AMOUNT)?;
    let period_s = parse_number(&args[3], "period", 1..=MAX_DURATION_MS / MS_PER_SECOND)?;
    let quantity = match args.get(4) {
        Some(text) => parse_number(text, "quantity", 0..=MAX_AMOUNT)?,
        None => 1,
    };
    let window = Window::from_millis(period_s * MS_PER_SECOND)?;
    // redis-cell's bucket holds one more than `max_burst`.
    let limit = Limit::new(Algorithm::Token, count, window)?
        .with_burst(max_burst + 1)
        .map_err(|_| ErrorReply::generic("max_burst would take over 100 years to refill"))?
        .with_units(quantity)?;
    Ok(Request::new(limit))
}

fn parse_number(text: &[u8], name: &str, range: RangeInclusive<u64>) -> Result<u64, ErrorReply> {
    match parse_whole(text) {
        Some(number) if range.contains(&number) => Ok(number),
        Some(_) | None => Err(ErrorReply::generic(format_args!(
            "{name} must be a whole number from {} to {}, not {}",
            range.start(),
            range.end(),
            Quoted(text)
        ))),
    }
}

/// Writes: denied, limit, remaining, seconds until a retry, and seconds until the reset.
fn write_reply(out: &mut Replies, decision: &Decision) {
    out.array(5);
    out.integer(u8::from(!decision.allowed));
    out.integer(decision.limit);
    out.integer(decision.remaining);
    match decision.wait.as_ms() {
        Some(wait_ms) if !decision.allowed => out.integer(wait_ms.div_ceil(MS_PER_SECOND)),
        Some(_) | None => out.integer(NO_RETRY),
    }
    out.integer(decision.reset_ms.div_ceil(MS_PER_SECOND));
}
