//! `GET` and `MGET`.

use tollgate_protocol::Args;

use super::counter::write_value;
use crate::commands::call::{Call, CommandResult};

/// `GET key`.
pub(crate) fn get(call: &mut Call, args: Args) -> CommandResult {
    let store = &call.node.store;
    let counter = store.update_plain(store.key(&args[0]), call.now, |counter| *counter)?;
    write_value(call.out, counter);
    Ok(())
}

/// `MGET key...`. As in Redis, a key of another type is nil, and not an error.
pub(crate) fn mget(call: &mut Call, args: Args) -> CommandResult {
    call.add_work(args.len());
    let store = &call.node.store;
    let keys: Vec<_> = args.iter().map(|key| store.key(key)).collect();
    let hashes: Vec<_> = keys.iter().map(|key| key.hash).collect();
    call.out.array(keys.len());
    store.atomically(Some(&hashes), || {
        for key in keys {
            let counter = store.update_plain(key, call.now, |counter| *counter);
            write_value(call.out, counter.unwrap_or(None));
        }
    });
    Ok(())
}
