//! Redis's commands on keys.

use tollgate_protocol::{Args, ErrorCode, ErrorReply, Quoted};
use tollgate_store::{Key, KeyType, Store};

use super::call::{Call, CommandResult};
use super::own_keys::count_own_keys;
use crate::access::Role;

/// What `TTL` and `PTTL` reply for a key that does not exist.
const NO_SUCH_KEY: i64 = -2;
/// What they reply for a plain counter that never expires.
const NO_EXPIRY: i64 = -1;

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

pub(super) fn type_name(call: &Call, key: &[u8]) -> Option<&'static str> {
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
