//! Which password logs in as which user.

use std::sync::{Arc, LazyLock};

use super::password::{PasswordDigest, Passwords};
use super::user::User;

const DEFAULT_NAME: &str = "default";

static DEFAULT_USER: LazyLock<Arc<User>> =
    LazyLock::new(|| Arc::new(User::unrestricted(DEFAULT_NAME)));

/// Who a connection is.
#[derive(Clone)]
pub(crate) struct Login {
    pub(crate) user: Arc<User>,
}

#[derive(Clone, Default)]
pub(crate) struct Accounts {
    /// Those of the user `default`.
    pub(crate) passwords: Option<Passwords>,
}

impl Accounts {
    /// Whether a client is served without logging in.
    pub(crate) fn is_open(&self) -> bool {
        self.passwords.is_none()
    }

    /// The login that a new connection starts with.
    pub(crate) fn anonymous_login(&self) -> Option<Login> {
        self.is_open().then(|| Login {
            user: DEFAULT_USER.clone(),
        })
    }

    /// `AUTH password`.
    pub(crate) fn log_in_unnamed(&self, password: &[u8]) -> Option<Login> {
        if self.is_open() {
            return None;
        }
        self.log_in(DEFAULT_NAME.as_bytes(), password)
    }

    /// `AUTH name password`. An open node accepts any password for `default`, as Redis does.
    pub(crate) fn log_in(&self, name: &[u8], password: &[u8]) -> Option<Login> {
        let is_password_right = match &self.passwords {
            Some(passwords) => PasswordDigest::of(password).is_among(&passwords.accepted),
            None => true,
        };
        (is_password_right && name == DEFAULT_NAME.as_bytes()).then(|| Login {
            user: DEFAULT_USER.clone(),
        })
    }

    /// A login that was made under earlier accounts, as it is now. `None` if its user is gone.
    pub(crate) fn renew(&self, login: &Login) -> Option<Login> {
        (login.user.name == DEFAULT_NAME).then(|| login.clone())
    }

    pub(super) fn peer_password(&self) -> Option<&str> {
        Some(&self.passwords.as_ref()?.first)
    }
}
