//! Who may use the node, and what the node shows to its peers. `docs/security.md` has the rules.
//!
//! All of it is reloaded while the node runs. So ask [`Access`] for each new connection, and keep
//! nothing that it returns.

mod accounts;
mod user;
mod users_file;

use tokio_rustls::TlsAcceptor;
use tollgate_net::{Connector, Live};

pub use self::accounts::AccountsError;
pub(crate) use self::accounts::{AccountSources, Accounts, PeerLogin};
pub(crate) use self::user::{DEFAULT_NAME, Role, User};
use crate::tls::Tls;

/// The accounts and the TLS certificates that are in force.
pub(crate) struct Access {
    accounts: Accounts,
    tls: Option<Live<Tls>>,
}

impl Access {
    pub(crate) fn new(accounts: Accounts, tls: Option<Live<Tls>>) -> Access {
        Access { accounts, tls }
    }

    pub(crate) fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    /// What to send to a peer as `AUTH password`, with no user name. The peer then allows every
    /// command on every key.
    pub(crate) fn peer_login(&self) -> Option<PeerLogin> {
        self.accounts.peer_login()
    }

    /// Dials a peer's port.
    pub(crate) fn peer_connector(&self) -> Connector {
        match &self.tls {
            Some(tls) => tls.current().connector.clone(),
            None => Connector::default(),
        }
    }

    /// For a connection that a client or a peer has opened, if the node speaks TLS.
    pub(crate) fn acceptor(&self) -> Option<TlsAcceptor> {
        let tls = self.tls.as_ref()?;
        Some(tls.current().acceptor.clone())
    }
}
