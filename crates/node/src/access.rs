//! Who may use the node, and what the node shows to its peers. `docs/security.md` has the rules.
//!
//! All of it can be replaced while the node runs. So ask [`Access`] for each new connection, and
//! keep nothing that it returns.

mod accounts;
mod password;
mod user;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::RwLock;
use tokio_rustls::TlsAcceptor;
use tollgate_net::Connector;

pub(crate) use self::accounts::{Accounts, Login};
pub(crate) use self::password::Passwords;
pub(crate) use self::user::{Role, User};
use crate::tls::Tls;

/// The accounts and the TLS certificates that are in force.
pub(crate) struct Access {
    accounts: RwLock<Arc<Accounts>>,
    /// Counts the changes of `accounts`, so that a connection notices one without taking the lock.
    generation: AtomicU64,
    tls: RwLock<Option<Tls>>,
}

impl Access {
    pub(crate) fn new(accounts: Accounts, tls: Option<Tls>) -> Access {
        Access {
            accounts: RwLock::new(Arc::new(accounts)),
            generation: AtomicU64::new(0),
            tls: RwLock::new(tls),
        }
    }

    pub(crate) fn accounts(&self) -> Arc<Accounts> {
        self.accounts.read().clone()
    }

    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(SeqCst)
    }

    /// What to send to a peer as `AUTH password`, with no user name. The peer then allows every
    /// command on every key.
    pub(crate) fn peer_password(&self) -> Option<String> {
        self.accounts().peer_password().map(str::to_owned)
    }

    /// Dials a peer's port.
    pub(crate) fn peer_connector(&self) -> Connector {
        match &*self.tls.read() {
            Some(tls) => tls.connector.clone(),
            None => Connector::default(),
        }
    }

    /// For a connection that a client or a peer has opened, if the node speaks TLS.
    pub(crate) fn acceptor(&self) -> Option<TlsAcceptor> {
        let tls = self.tls.read();
        tls.as_ref().map(|tls| tls.acceptor.clone())
    }
}
