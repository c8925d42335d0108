//! What earlier commands have set on a connection: its login, and its open transaction.

use std::sync::Arc;

use tokio::sync::watch;
use tollgate_protocol::{ErrorReply, slot_of};
use tollgate_store::{KeyHash, Store};

use crate::access::{Access, Role, User};

/// These are generous, since redis-py wraps every pipeline in a transaction unless told not to.
const MAX_TRANSACTION_COMMANDS: usize = 500_000;
const MAX_TRANSACTION_BYTES: usize = 32 << 20;

pub(crate) struct ConnectionState {
    user: Option<Arc<User>>,
    /// Marked as changed if the users file has been reloaded since `user` was checked.
    user_changes: Option<watch::Receiver<()>>,
    /// Follows from `user`, and spares the path of a hit a look at the user.
    decides_every_key: bool,
    pub(crate) transaction: Option<Transaction>,
}

impl ConnectionState {
    pub(crate) fn new(access: &Access) -> ConnectionState {
        let mut state = ConnectionState {
            user: None,
            user_changes: access.accounts().subscribe(),
            decides_every_key: false,
            transaction: None,
        };
        state.set_user(access.accounts().anonymous_user());
        state
    }

    #[inline]
    pub(crate) fn is_authenticated(&self) -> bool {
        self.user.is_some()
    }

    /// The user who has logged in. On a node that needs no password, it is `default`.
    #[inline]
    pub(crate) fn user(&self) -> Option<&Arc<User>> {
        self.user.as_ref()
    }

    pub(super) fn set_user(&mut self, user: Option<Arc<User>>) {
        self.user = user;
        self.decides_every_key = self
            .user()
            .is_some_and(|user| user.role >= Role::Decide && user.has_every_key());
    }

    /// Whether the user may run every command that joins the batch of decisions, on this key.
    #[inline]
    pub(crate) fn may_decide(&self, key: &[u8]) -> bool {
        if self.decides_every_key {
            return true;
        }
        self.user()
            .is_some_and(|user| user.role >= Role::Decide && user.has_key(key))
    }

    /// Applies any change of the accounts. Returns false if the connection's user has been removed.
    #[inline]
    pub(crate) fn follow_accounts(&mut self, access: &Access) -> bool {
        let Some(changes) = &mut self.user_changes else {
            return true;
        };
        if !changes.has_changed().unwrap_or(false) {
            return true;
        }
        changes.mark_unchanged();
        self.renew_user(access)
    }

    #[cold]
    fn renew_user(&mut self, access: &Access) -> bool {
        let Some(old) = self.user.take() else {
            return true;
        };
        let new = access.accounts().renew(&old);
        // The queued commands were checked against the old rights.
        let keeps_rights = new.as_ref().is_some_and(|new| new.covers(&old));
        if !keeps_rights && let Some(transaction) = &mut self.transaction {
            transaction.abort();
        }
        self.set_user(new);
        self.is_authenticated()
    }
}

/// The slots that some keys are in.
#[derive(Clone, Copy, Default)]
pub(super) enum KeySlots {
    #[default]
    NoKeys,
    One(u16),
    Several,
}

impl KeySlots {
    #[inline]
    pub(super) fn of<'a>(keys: impl Iterator<Item = &'a [u8]>) -> KeySlots {
        let mut slots = KeySlots::NoKeys;
        for key in keys {
            slots.add(key);
        }
        slots
    }

    #[inline]
    pub(super) fn add(&mut self, key: &[u8]) {
        *self = match *self {
            KeySlots::NoKeys => KeySlots::One(slot_of(key)),
            KeySlots::One(slot) if slot == slot_of(key) => KeySlots::One(slot),
            KeySlots::One(_) | KeySlots::Several => KeySlots::Several,
        };
    }
}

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
