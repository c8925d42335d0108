//! Redis's commands on keys.

use tollgate_protocol::{Args, Quoted};
use tollgate_store::Key;

use super::{Call, Outcome, is};

/// Counts the keys for which `step` is true, as one atomic step.
fn count_keys(call: &mut Call, args: Args, step: impl Fn(Key) -> bool) -> Outcome {
    let store = &call.node.store;
    let hashes: Vec<_> = args.iter().map(|key| store.key(key).hash).collect();
    let keys = args.iter().zip(&hashes).map(|(bytes, hash)| Key { bytes, hash: *hash });
    call.out.integer(store.atomically(Some(&hashes), || keys.filter(|key| step(*key)).count()));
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
    call.out.integer(ttl_ms(call, &args[0]).map_or(-2, |ms| (ms as i64 + 500) / 1000));
    Ok(())
}

pub(super) fn pttl(call: &mut Call, args: Args) -> Outcome {
    call.out.integer(ttl_ms(call, &args[0]).map_or(-2, |ms| ms as i64));
    Ok(())
}

pub(super) fn dbsize(call: &mut Call, _: Args) -> Outcome {
    call.out.integer(call.node.store.stats().keys);
    Ok(())
}

pub(super) fn flush(call: &mut Call, args: Args) -> Outcome {
    if let Some(mode) = args.get(0).filter(|mode| !is(mode, "ASYNC") && !is(mode, "SYNC")) {
        return Err(format!("syntax error: expected ASYNC or SYNC, not {}", Quoted(mode)).into());
    }
    call.node.store.clear();
    call.out.ok();
    Ok(())
}
