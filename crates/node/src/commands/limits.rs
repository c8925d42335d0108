//! The `RL.*` commands that neither decide nor end a reservation.

use tollgate_core::{InvalidLimit, MAX_NAME_BYTES, Time, check_key};
use tollgate_protocol::{Args, ErrorReply, parse_duration, parse_whole};
use tollgate_store::{ClockError, HotKey, Key, KeyType};

use super::call::{Call, CommandResult};
use super::keyword::{is_keyword, syntax_error};
use super::permission::refuse_command;
use super::spec::Table;
use super::work::TOP_UNITS;

const DEFAULT_TOP_COUNT: u64 = 10;
pub(super) const MAX_TOP_COUNT: u64 = 1000;
const HELP_NOTES: [&str; 9] = [
    "algo is fixed, log, sliding, token, leaky or concurrent. BURST is for token and leaky.",
    "A window or duration is like 250ms, 10s, 1.5m, 1h, 7d or 1w; a bare number is seconds. A fixed window may be month or year.",
    "START is for fixed: first, 2026-01-14, 2026-01-14T09:30:00Z or 2026-01-14T00:00[America/New_York].",
    "An allowed hit with an ID leaves a reservation, and the same ID again is a resend. A concurrent limit needs one, and its window is the lease.",
    "AND KEY puts that limit, and those after it, on another key.",
    "RL.HIT, RL.PEEK, RL.CHARGE and RL.REFUND reply: allowed, limit, remaining, wait_ms, reset_ms, which.",
    "ALL adds, for each limit: capacity, remaining, wait_ms, reset_ms.",
    "wait_ms is how long to wait if denied (-1: waiting cannot help), and how long to hold the request if allowed.",
    "Example: RL.HIT user:42 token 100 1m",
];

/// `RL.BAN key duration`.
pub(super) fn ban(call: &mut Call, args: Args) -> CommandResult {
    let duration_ms = parse_duration(&args[1], InvalidLimit::BanDuration)?;
    let key = parse_key(call, &args[0])?;
    let remaining_ms = call.node.store.ban(key, duration_ms, call.now)?;
    call.out.integer(remaining_ms);
    Ok(())
}

/// `RL.UNBAN key`.
pub(super) fn unban(call: &mut Call, args: Args) -> CommandResult {
    let key = parse_key(call, &args[0])?;
    let was_banned = call.node.store.unban(key, call.now);
    call.out.integer(u8::from(was_banned));
    Ok(())
}

/// `RL.RESET key [AS name]`.
pub(super) fn reset(call: &mut Call, args: Args) -> CommandResult {
    let name = parse_option(args.skip(1), "AS")?;
    if let Some(name) = name
        && !(1..=MAX_NAME_BYTES).contains(&name.len())
    {
        return Err(InvalidLimit::Name.into());
    }
    let key = parse_key(call, &args[0])?;
    // A reset visits every reservation.
    call.add_work(call.node.store.reservation_count(key, call.now) as usize);
    let removed_count = call.node.store.reset(key, name, call.now);
    call.out.integer(removed_count);
    Ok(())
}

/// `RL.INSPECT key`: a map for each counter, one for a ban or strikes, and one for reservations.
pub(super) fn inspect(call: &mut Call, args: Args) -> CommandResult {
    let now = call.now;
    let key = parse_key(call, &args[0])?;
    let report = call.node.store.inspect(key, now);
    let penalty = report.penalty;
    let has_penalty = now < penalty.expires_at();
    let has_reservations = report.reservations > 0;

    let out = &mut *call.out;
    out.array(report.counters.len() + usize::from(has_penalty) + usize::from(has_reservations));
    for counter in &report.counters {
        out.map(5);
        out.field("name").bulk(&counter.name);
        out.field("algo").bulk(counter.algorithm.name());
        out.field("window_ms").integer(counter.window_ms);
        out.field("used").integer(counter.used);
        out.field("reset_ms").integer(counter.reset_ms);
    }
    if has_penalty {
        let ban_ms = now.ms_until(penalty.banned_until);
        let strikes_reset_ms = now.ms_until(penalty.strikes_until);
        out.map(3);
        out.field("ban_ms").integer(ban_ms);
        out.field("strikes").integer(penalty.live_strikes(now));
        out.field("strikes_reset_ms").integer(strikes_reset_ms);
    }
    if has_reservations {
        out.map(1);
        out.field("reservations").integer(report.reservations);
    }
    Ok(())
}

pub(super) struct TopOptions {
    pub(super) count: usize,
    pub(super) denied_only: bool,
}

impl TopOptions {
    pub(super) fn parse(args: Args) -> Result<TopOptions, ErrorReply> {
        let mut count = None;
        let mut denied_only = false;
        for arg in args.iter() {
            if count.is_none()
                && let Some(number @ 1..) = parse_whole(arg)
            {
                count = Some(number);
            } else if !denied_only && is_keyword(arg, "DENIED") {
                denied_only = true;
            } else {
                return Err(syntax_error(arg, "a count from 1, or DENIED"));
            }
        }
        let count = count.unwrap_or(DEFAULT_TOP_COUNT).min(MAX_TOP_COUNT) as usize;
        Ok(TopOptions { count, denied_only })
    }
}

/// `RL.TOP [count] [DENIED]`, with the arguments in either order.
pub(super) fn top(call: &mut Call, args: Args) -> CommandResult {
    let TopOptions { count, denied_only } = TopOptions::parse(args)?;
    call.add_work(TOP_UNITS);
    let top_keys = &call.node.top_keys;
    let hot_keys = if denied_only {
        &top_keys.most_denied
    } else {
        &top_keys.most_hit
    };
    // Both lists are averaged over one span, or a key could seem to be denied more than it is hit.
    let hit_span_ms = top_keys.most_hit.span_ms(call.now);
    let span_ms = hot_keys.span_ms(call.now).max(hit_span_ms);
    let mut keys = hot_keys.top(usize::MAX, span_ms, call.now);
    keys.retain(|hot| call.user().has_key(&hot.key));
    keys.truncate(count);
    call.out.array(keys.len());
    for HotKey { key, per_second } in keys {
        call.out.array(2);
        call.out.bulk(key);
        call.out.integer(per_second);
    }
    Ok(())
}

/// `RL.CLOCK [SET unix_ms]`.
pub(super) fn clock(call: &mut Call, args: Args) -> CommandResult {
    let Some(text) = parse_option(args, "SET")? else {
        call.out.integer(call.now.as_ms());
        return Ok(());
    };
    if !call.user().is_unrestricted() {
        let need = "the role admin and access to every key";
        return Err(refuse_command(call.user(), "rl.clock|set", need));
    }
    // This error states the range of valid times.
    let unix_ms = parse_whole(text).ok_or_else(|| ErrorReply::generic(ClockError::TooLate))?;
    let clock = &call.node.clock;
    clock
        .set(Time::from_ms(unix_ms))
        .map_err(ErrorReply::generic)?;
    call.now = clock.now();
    call.out.ok();
    Ok(())
}

/// `RL.HELP`.
pub(super) fn help(call: &mut Call, _: Args, table: Table) -> CommandResult {
    let mut lines = Vec::new();
    for command in table {
        if command.name.starts_with("rl.") {
            lines.push(command.usage());
            lines.push(format!("    {}", command.summary));
        }
    }
    lines.extend(HELP_NOTES.map(str::to_owned));
    call.out.array(lines.len());
    for line in &lines {
        call.out.bulk(line);
    }
    Ok(())
}

/// Refuses a key that is a plain counter.
fn parse_key<'a>(call: &Call, key: &'a [u8]) -> Result<Key<'a>, InvalidLimit> {
    check_key(key)?;
    let key = call.node.store.key(key);
    match call.node.store.key_type(key, call.now) {
        Some(KeyType::Plain) => Err(InvalidLimit::WrongType),
        Some(KeyType::Limits) | None => Ok(key),
    }
}

/// Reads `[KEYWORD value]`, and returns the value.
fn parse_option<'a>(args: Args<'a>, keyword: &str) -> Result<Option<&'a [u8]>, ErrorReply> {
    let Some(word) = args.get(0) else {
        return Ok(None);
    };
    if !is_keyword(word, keyword) {
        return Err(syntax_error(word, keyword));
    }
    match args.get(1) {
        Some(value) => Ok(Some(value)),
        None => Err(ErrorReply::generic(format_args!(
            "syntax error: the value after {keyword} is missing"
        ))),
    }
}
