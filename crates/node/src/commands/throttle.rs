//! `CL.THROTTLE`: redis-cell's command, on a `token` counter.

use std::ops::RangeInclusive;

use tollgate_core::{
    Algorithm, InvalidLimit, Limit, MAX_AMOUNT, MAX_DURATION_MS, Operation, Request, Window,
};
use tollgate_protocol::{Args, Quoted, parse_whole};

use super::{Call, Outcome, Refusal};

fn number(text: &[u8], name: &str, range: RangeInclusive<u64>) -> Result<u64, Refusal> {
    let (least, most) = (range.start(), range.end());
    let number = parse_whole(text).filter(|number| range.contains(number));
    Ok(number.ok_or_else(|| {
        format!(
            "{name} must be a whole number from {least} to {most}, not {}",
            Quoted(text)
        )
    })?)
}

pub(super) fn throttle(call: &mut Call, args: Args) -> Outcome {
    let max_burst = number(&args[1], "max_burst", 0..=MAX_AMOUNT - 1)?;
    let count = number(&args[2], "count", 1..=MAX_AMOUNT)?;
    let period_s = number(&args[3], "period", 1..=MAX_DURATION_MS / 1000)?;
    let quantity = number(args.get(4).unwrap_or(b"1"), "quantity", 0..=MAX_AMOUNT)?;
    let limit = Limit::new(
        Algorithm::Token,
        count,
        Window::from_millis(period_s * 1000)?,
    )?;
    let limit = limit
        .with_burst(max_burst + 1)
        .map_err(|_: InvalidLimit| "max_burst would take over 100 years to refill")?;
    let request = Request::new(limit.with_units(quantity)?);

    let store = &call.node.store;
    let decision = store.decide(store.key(&args[0]), Operation::Hit, &request, call.now)?;
    call.batch
        .observer
        .note(call.seat, &args[0], &request, &decision, call.now);
    let retry_ms = decision.wait.as_ms().filter(|_| !decision.allowed);
    call.out.array(5);
    call.out.integer(u8::from(!decision.allowed));
    call.out.integer(decision.limit);
    call.out.integer(decision.remaining);
    call.out
        .integer(retry_ms.map_or(-1, |ms| ms.div_ceil(1000) as i64));
    call.out.integer(decision.reset_ms.div_ceil(1000));
    Ok(())
}
