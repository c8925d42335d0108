//! Redis's commands on keys.

use tollgate_protocol::{Args, parse_whole};
use tollgate_store::{Key, Review};

use super::glob::Glob;
use super::{Call, Outcome, is, unexpected};
use crate::cluster::SlotRoute;

const TYPE: &str = "ratelimit";
/// The most keys that one `SCAN` sets out to look at.
const MAX_SCAN_COUNT: u64 = 10_000;

/// Counts the keys for which `step` is true, as one atomic step.
fn count_keys(call: &mut Call, args: Args, step: impl Fn(Key) -> bool) -> Outcome {
    let store = &call.node.store;
    let hashes: Vec<_> = args.iter().map(|key| store.key(key).hash).collect();
    let keys = args
        .iter()
        .zip(&hashes)
        .map(|(bytes, hash)| Key { bytes, hash: *hash });
    call.out
        .integer(store.atomically(Some(&hashes), || keys.filter(|key| step(*key)).count()));
    Ok(())
}

fn ttl_ms(call: &Call, key: &[u8]) -> Option<u64> {
    call.node.store.ttl_ms(call.node.store.key(key), call.now)
}

pub(super) fn del(call: &mut Call, args: Args) -> Outcome {
    let (store, now) = (&call.node.store, call.now);
    count_keys(call, args, |key| store.delete(key, now))
}

pub(super) fn exists(call: &mut Call, args: Args) -> Outcome {
    let (store, now) = (&call.node.store, call.now);
    count_keys(call, args, |key| store.ttl_ms(key, now).is_some())
}

pub(super) fn ttl(call: &mut Call, args: Args) -> Outcome {
    call.out
        .integer(ttl_ms(call, &args[0]).map_or(-2, |ms| (ms as i64 + 500) / 1000));
    Ok(())
}

pub(super) fn pttl(call: &mut Call, args: Args) -> Outcome {
    call.out
        .integer(ttl_ms(call, &args[0]).map_or(-2, |ms| ms as i64));
    Ok(())
}

pub(super) fn dbsize(call: &mut Call, _: Args) -> Outcome {
    call.out.integer(call.node.key_counts().0);
    Ok(())
}

pub(super) fn flush(call: &mut Call, args: Args) -> Outcome {
    if let Some(mode) = args
        .get(0)
        .filter(|mode| !is(mode, "ASYNC") && !is(mode, "SYNC"))
    {
        return Err(unexpected(mode, "ASYNC or SYNC"));
    }
    let store = &call.node.store;
    match call.view {
        // Only its own keys, and so that its followers hear of it.
        Some(view) => store.atomically(None, || {
            let review = |slot, _| {
                if view.route(slot) == SlotRoute::Here {
                    Review::Delete
                } else {
                    Review::Keep
                }
            };
            (0..store.shard_count()).for_each(|index| store.review(index, review));
        }),
        None => store.clear(),
    }
    call.out.ok();
    Ok(())
}

pub(super) fn type_of(call: &mut Call, args: Args) -> Outcome {
    call.out.simple(if ttl_ms(call, &args[0]).is_some() {
        TYPE
    } else {
        "none"
    });
    Ok(())
}

/// The cursor is a shard's index. Keys never change shard, so none is missed or repeated.
pub(super) fn scan(call: &mut Call, args: Args) -> Outcome {
    let store = &call.node.store;
    let mut cursor = parse_whole(&args[0])
        .ok_or("invalid cursor")?
        .min(store.shard_count() as u64) as usize;
    let (mut pattern, mut count, mut type_matches) = (None, 10, true);
    let mut options = args.from(1).iter();
    while let Some(option) = options.next() {
        let value = options
            .next()
            .ok_or("syntax error: an option of SCAN has no value")?;
        match option {
            _ if is(option, "MATCH") => pattern = Some(Glob::parse(value)?),
            _ if is(option, "TYPE") => type_matches = is(value, TYPE),
            _ if is(option, "COUNT") => {
                count = parse_whole(value)
                    .filter(|count| *count > 0)
                    .ok_or("COUNT must be a whole number from 1")?;
            }
            _ => return Err(unexpected(option, "MATCH, COUNT or TYPE")),
        }
    }
    let mut keys = Vec::new();
    while cursor < store.shard_count() && (keys.len() as u64) < count.min(MAX_SCAN_COUNT) {
        keys.extend(store.keys_in_shard(cursor, call.now));
        cursor += 1;
    }
    keys.retain(|key| {
        type_matches
            && call.is_here(key)
            && pattern.as_ref().is_none_or(|pattern| pattern.is_match(key))
    });
    call.out.array(2);
    call.out.bulk((cursor % store.shard_count()).to_string());
    call.out.array(keys.len());
    keys.iter().for_each(|key| call.out.bulk(key));
    Ok(())
}
