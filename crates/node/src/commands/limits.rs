//! The `RL.*` commands other than the four that decide.

use tollgate_core::{InvalidLimit, MAX_NAME_BYTES, Time, check_key};
use tollgate_protocol::{Args, parse_duration, parse_whole};
use tollgate_store::{ClockError, Key};

use super::table::COMMANDS;
use super::{Call, Outcome, Refusal, is, unexpected};

const MAX_TOP: u64 = 1000;
const NOTES: [&str; 5] = [
    "algo is fixed, log, sliding, token or leaky. BURST is for token and leaky.",
    "A window or duration is like 250ms, 10s, 1.5m, 1h or 7d; a bare number is seconds. A fixed window may be month.",
    "RL.HIT, RL.PEEK, RL.CHARGE and RL.REFUND reply: allowed, limit, remaining, wait_ms, reset_ms, which.",
    "wait_ms is how long to wait if denied (-1: waiting cannot help), and how long to hold the request if allowed.",
    "Example: RL.HIT user:42 token 100 1m",
];

fn key<'a>(call: &Call, args: Args<'a>) -> Result<Key<'a>, Refusal> {
    let key = args.get(0).unwrap_or_default();
    check_key(key)?;
    Ok(call.node.store.key(key))
}

/// Reads `[KEYWORD value]`.
fn option<'a>(args: Args<'a>, keyword: &str) -> Result<Option<&'a [u8]>, Refusal> {
    match (args.get(0), args.get(1)) {
        (Some(word), _) if !is(word, keyword) => Err(unexpected(word, keyword)),
        (Some(_), None) => {
            Err(format!("syntax error: the value after {keyword} is missing").into())
        }
        (_, value) => Ok(value),
    }
}

pub(super) fn ban(call: &mut Call, args: Args) -> Outcome {
    let duration_ms = parse_duration(&args[1], InvalidLimit::BanDuration)?;
    call.out.integer(
        call.node
            .store
            .ban(key(call, args)?, duration_ms, call.now)?,
    );
    Ok(())
}

pub(super) fn unban(call: &mut Call, args: Args) -> Outcome {
    call.out
        .integer(u8::from(call.node.store.unban(key(call, args)?, call.now)));
    Ok(())
}

pub(super) fn reset(call: &mut Call, args: Args) -> Outcome {
    let name = option(args.from(1), "AS")?;
    if name.is_some_and(|name| !(1..=MAX_NAME_BYTES).contains(&name.len())) {
        return Err(InvalidLimit::Name.into());
    }
    call.out
        .integer(call.node.store.reset(key(call, args)?, name, call.now));
    Ok(())
}

pub(super) fn inspect(call: &mut Call, args: Args) -> Outcome {
    let report = call.node.store.inspect(key(call, args)?, call.now);
    let (out, now, penalty) = (&mut *call.out, call.now, report.penalty);
    let penalised = now < penalty.expires_at();
    out.array(report.counters.len() + usize::from(penalised));
    for counter in &report.counters {
        out.map(5);
        out.field("name").bulk(&counter.name);
        out.field("algo").bulk(counter.algorithm.name());
        out.field("window_ms")
            .integer(counter.window.millis_at(now));
        out.field("used").integer(counter.used);
        out.field("reset_ms").integer(counter.reset_ms);
    }
    if penalised {
        out.map(3);
        out.field("ban_ms")
            .integer(now.ms_until(penalty.banned_until));
        out.field("strikes").integer(penalty.live_strikes(now));
        out.field("strikes_reset_ms")
            .integer(now.ms_until(penalty.strikes_until));
    }
    Ok(())
}

pub(super) fn top(call: &mut Call, args: Args) -> Outcome {
    let (mut count, mut denied) = (None, false);
    for arg in args.iter() {
        match parse_whole(arg) {
            Some(number @ 1..) if count.is_none() => count = Some(number),
            _ if is(arg, "DENIED") && !denied => denied = true,
            _ => return Err(unexpected(arg, "a count from 1, or DENIED")),
        }
    }
    let sketch = if denied {
        &call.node.most_denied
    } else {
        &call.node.most_hit
    };
    // Both lists are averaged over one span, or a key could seem to be denied more often than it is hit.
    let span_ms = sketch
        .span_ms(call.now)
        .max(call.node.most_hit.span_ms(call.now));
    let keys = sketch.top(count.unwrap_or(10).min(MAX_TOP) as usize, span_ms, call.now);
    call.out.array(keys.len());
    for (key, per_second) in keys {
        call.out.array(2);
        call.out.bulk(key);
        call.out.integer(per_second);
    }
    Ok(())
}

pub(super) fn clock(call: &mut Call, args: Args) -> Outcome {
    match option(args, "SET")? {
        Some(unix_ms) => {
            call.node.clock.set(Time::from_ms(
                parse_whole(unix_ms).ok_or(ClockError::TooLate)?,
            ))?;
            call.now = call.node.clock.now();
            call.out.ok();
        }
        None => call.out.integer(call.now.as_ms()),
    }
    Ok(())
}

pub(super) fn help(call: &mut Call, _: Args) -> Outcome {
    let commands = COMMANDS
        .iter()
        .filter(|command| command.name.starts_with("rl."));
    let lines = commands.flat_map(|command| [command.usage(), format!("    {}", command.summary)]);
    let lines: Vec<_> = lines.chain(NOTES.map(str::to_owned)).collect();
    call.out.array(lines.len());
    lines.iter().for_each(|line| call.out.bulk(line));
    Ok(())
}
