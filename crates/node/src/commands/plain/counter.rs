//! How the commands reach a counter in the store.

use tollgate_protocol::{ErrorReply, Replies};
use tollgate_store::PlainCounter;

use crate::commands::call::Call;

/// What an increment finds in place of a missing key.
pub(super) const UNUSED: PlainCounter = PlainCounter {
    value: 0,
    expires_at_ms: None,
};

/// Changes a counter in one atomic step. The store deletes one whose expiry has passed.
pub(super) fn update<T>(
    call: &Call,
    key: &[u8],
    change: impl FnOnce(&mut Option<PlainCounter>) -> T,
) -> Result<T, ErrorReply> {
    call.check_upgraded()?;
    let store = &call.node.store;
    Ok(store.update_plain(store.key(key), call.now, change)?)
}

/// Writes a counter's value as the string that it would be in Redis.
pub(super) fn write_value(out: &mut Replies, counter: Option<PlainCounter>) {
    match counter {
        Some(counter) => out.bulk(counter.value.to_string()),
        None => out.null(),
    }
}
