//! Redis's commands on keys.

use tollgate_protocol::{Args, ErrorCode, ErrorReply, Quoted, parse_whole};
use tollgate_store::{Key, KeyType, Store};

use super::call::{Call, CommandResult};
use super::glob::Glob;
use super::keyword::{is_keyword, syntax_error};
use super::own_keys::count_own_keys;
use super::work::{BYTES_PER_UNIT, TURN_UNITS};
use crate::access::Role;

/// What `TTL` and `PTTL` reply for a key that does not exist.
const NO_SUCH_KEY: i64 = -2;
/// What they reply for a plain counter that never expires.
const NO_EXPIRY: i64 = -1;
const DEFAULT_SCAN_COUNT: usize = 10;
const MAX_SCAN_COUNT: u64 = 10_000;

/// Only an admin may delete limits and bans.
pub(super) fn del(call: &mut Call, args: Args) -> CommandResult {
    if call.user().role < Role::Admin {
        return del_plain(call, args);
    }
    let store = &call.node.store;
    let deleted = sum_atomically(store, args, |key, _| store.delete(key, call.now).into());
    call.out.integer(deleted);
    Ok(())
}

/// `RL.DELPLAIN key...`: `DEL` as the role `decide` may run it, which is all or nothing.
pub(super) fn del_plain(call: &mut Call, args: Args) -> CommandResult {
    let store = &call.node.store;
    let keys: Vec<_> = args.iter().map(|key| store.key(key)).collect();
    let hashes: Vec<_> = keys.iter().map(|key| key.hash).collect();
    store.atomically(Some(&hashes), || {
        for &key in &keys {
            if store.key_type(key, call.now) == Some(KeyType::Limits) {
                let key = Quoted(key.bytes);
                let detail = format_args!("The {key} key has limits: only an admin may DEL it");
                return Err(ErrorReply::new(ErrorCode::NoPerm, detail));
            }
        }
        let mut deleted = 0;
        for &key in &keys {
            deleted += usize::from(store.delete(key, call.now));
        }
        call.out.integer(deleted);
        Ok(())
    })
}

pub(super) fn exists(call: &mut Call, args: Args) -> CommandResult {
    let store = &call.node.store;
    let existing = sum_atomically(store, args, |key, times_named| {
        match store.ttl_ms(key, call.now) {
            Some(_) => times_named,
            None => 0,
        }
    });
    call.out.integer(existing);
    Ok(())
}

pub(super) fn ttl(call: &mut Call, args: Args) -> CommandResult {
    match ttl_ms(call, &args[0]) {
        Some(u64::MAX) => call.out.integer(NO_EXPIRY),
        // Redis rounds to the nearest second.
        Some(ms) => call.out.integer((ms + 500) / 1000),
        None => call.out.integer(NO_SUCH_KEY),
    }
    Ok(())
}

pub(super) fn pttl(call: &mut Call, args: Args) -> CommandResult {
    match ttl_ms(call, &args[0]) {
        Some(u64::MAX) => call.out.integer(NO_EXPIRY),
        Some(ms) => call.out.integer(ms),
        None => call.out.integer(NO_SUCH_KEY),
    }
    Ok(())
}

pub(super) fn type_of(call: &mut Call, args: Args) -> CommandResult {
    let name = type_name(call, &args[0]);
    call.out.simple(name.unwrap_or("none"));
    Ok(())
}

pub(super) fn dbsize(call: &mut Call, _: Args) -> CommandResult {
    if !call.user().has_every_key() {
        return count_own_keys(call);
    }
    call.out.integer(call.node.key_counts().served);
    Ok(())
}

/// `SCAN cursor [MATCH pattern] [COUNT n] [TYPE type]`.
pub(super) fn scan(call: &mut Call, args: Args) -> CommandResult {
    let cursor = parse_whole(&args[0]).ok_or_else(|| ErrorReply::generic("invalid cursor"))?;
    // A byte of a pattern can take a unit to compile.
    call.add_work(args.iter().map(<[u8]>::len).sum());
    let options = ScanOptions::parse(args.skip(1))?;

    let mut next_cursor = Some(usize::try_from(cursor).unwrap_or(usize::MAX));
    let mut keys = Vec::new();
    let mut work = 0;
    while let Some(cursor) = next_cursor
        && keys.len() < options.count
        && work < TURN_UNITS
    {
        let step = call.node.store.scan(cursor, call.now);
        for key in step.keys {
            work += options.work_for(&key);
            keys.push(key);
        }
        next_cursor = step.next_cursor;
    }
    call.add_work(work);
    keys.retain(|key| {
        call.serves_key(key) && call.user().has_key(key) && options.selects(call, key)
    });

    call.out.array(2);
    // The cursor 0 tells the client that the scan is complete.
    call.out.bulk(next_cursor.unwrap_or(0).to_string());
    call.out.array(keys.len());
    for key in &keys {
        call.out.bulk(key);
    }
    Ok(())
}

struct ScanOptions<'a> {
    pattern: Option<Glob>,
    /// No further shard is read once this many keys have been looked at.
    count: usize,
    type_name: Option<&'a [u8]>,
}

impl<'a> ScanOptions<'a> {
    fn parse(args: Args<'a>) -> Result<ScanOptions<'a>, ErrorReply> {
        let mut options = ScanOptions {
            pattern: None,
            count: DEFAULT_SCAN_COUNT,
            type_name: None,
        };
        let mut pattern = None;
        let mut words = args.iter();
        while let Some(option) = words.next() {
            let Some(value) = words.next() else {
                let detail = "syntax error: an option of SCAN has no value";
                return Err(ErrorReply::generic(detail));
            };
            if is_keyword(option, "MATCH") {
                pattern = Some(value);
            } else if is_keyword(option, "TYPE") {
                options.type_name = Some(value);
            } else if is_keyword(option, "COUNT") {
                let Some(count @ 1..) = parse_whole(value) else {
                    return Err(ErrorReply::generic("COUNT must be a whole number from 1"));
                };
                options.count = count.min(MAX_SCAN_COUNT) as usize;
            } else {
                return Err(syntax_error(option, "MATCH, COUNT or TYPE"));
            }
        }
        if let Some(pattern) = pattern {
            options.pattern = Some(Glob::parse(pattern).map_err(ErrorReply::generic)?);
        }
        Ok(options)
    }

    /// The units of work that looking at a key may take.
    fn work_for(&self, key: &[u8]) -> usize {
        let passes = 1 + self.pattern.as_ref().map_or(0, Glob::passes);
        let lookups = usize::from(self.type_name.is_some());
        1 + lookups + key.len() * passes / BYTES_PER_UNIT
    }

    fn selects(&self, call: &Call, key: &[u8]) -> bool {
        if let Some(pattern) = &self.pattern
            && !pattern.is_match(key)
        {
            return false;
        }
        match self.type_name {
            Some(wanted) => type_name(call, key).is_some_and(|name| is_keyword(wanted, name)),
            None => true,
        }
    }
}

fn type_name(call: &Call, key: &[u8]) -> Option<&'static str> {
    let store = &call.node.store;
    match store.key_type(store.key(key), call.now)? {
        KeyType::Limits => Some("ratelimit"),
        KeyType::Plain => Some("string"),
    }
}

/// It is `u64::MAX` for a key that never expires.
fn ttl_ms(call: &Call, key: &[u8]) -> Option<u64> {
    let store = &call.node.store;
    store.ttl_ms(store.key(key), call.now)
}

/// Runs `action` once on each distinct key, as one atomic step, and adds up what it returns.
///
/// It is also given how often the key is named. Searching a large key each time would take long.
fn sum_atomically(store: &Store, keys: Args, action: impl Fn(Key, usize) -> usize) -> usize {
    let mut keys: Vec<_> = keys.iter().map(|key| store.key(key)).collect();
    keys.sort_unstable_by_key(|key| key.bytes);
    let hashes: Vec<_> = keys.iter().map(|key| key.hash).collect();
    store.atomically(Some(&hashes), || {
        keys.chunk_by(|a, b| a.bytes == b.bytes)
            .map(|repeats| action(repeats[0], repeats.len()))
            .sum()
    })
}
