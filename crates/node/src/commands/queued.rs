//! The commands that a connection has queued since `MULTI`.

use tollgate_protocol::ErrorReply;
use tollgate_store::{KeyHash, Store};

use super::key_slots::KeySlots;

/// These are generous, since redis-py wraps every pipeline in a transaction unless told not to.
const MAX_TRANSACTION_COMMANDS: usize = 500_000;
const MAX_TRANSACTION_BYTES: usize = 32 << 20;

/// The commands that wait for `EXEC`.
#[derive(Default)]
pub(crate) struct Transaction {
    /// The requests as they were sent, end to end.
    pub(super) requests: Vec<u8>,
    pub(super) command_count: usize,
    /// The keys whose shards `EXEC` locks.
    pub(super) key_hashes: Vec<KeyHash>,
    pub(super) slots: KeySlots,
    pub(super) locks_every_shard: bool,
    /// Whether a command was refused, so that `EXEC` will be too.
    pub(super) aborted: bool,
}

impl Transaction {
    pub(crate) fn queued_bytes(&self) -> usize {
        self.requests.len() + size_of_val(&self.key_hashes[..])
    }

    /// Drops what is queued. An aborted transaction queues nothing more.
    pub(super) fn abort(&mut self) {
        *self = Transaction {
            aborted: true,
            ..Transaction::default()
        };
    }

    /// Adds a request with these keys, unless the transaction would be too large.
    pub(super) fn push<'a>(
        &mut self,
        store: &Store,
        request: &[u8],
        keys: impl Iterator<Item = &'a [u8]>,
    ) -> Result<(), ErrorReply> {
        if self.command_count == MAX_TRANSACTION_COMMANDS
            || self.queued_bytes() + request.len() > MAX_TRANSACTION_BYTES
        {
            return Err(ErrorReply::generic(format_args!(
                "transaction is too large: at most {MAX_TRANSACTION_COMMANDS} commands \
                 and {MAX_TRANSACTION_BYTES} bytes"
            )));
        }
        if self.aborted {
            return Ok(());
        }
        self.requests.extend_from_slice(request);
        self.command_count += 1;
        for key in keys {
            self.key_hashes.push(store.key(key).hash);
            self.slots.add(key);
        }
        Ok(())
    }
}
