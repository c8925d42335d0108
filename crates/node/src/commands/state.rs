//! What earlier commands have set on a connection: its login, and its open transaction.

use std::sync::Arc;

use tokio::sync::watch;

use super::queued::Transaction;
use crate::access::{Access, Role, User};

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
