//! Which password logs in as which user, and who may open a peer link.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use tokio::sync::watch;
use tollgate_net::reload::watch_files;
use tollgate_net::users::PasswordDigest;
use tollgate_net::{Live, SecretFileError, Secrets};

use super::user::{DEFAULT_NAME, PEER_NAME, User};
use super::users_file::{NamedUsers, read_users_file};

/// In the cluster's secret file, this line stands for the login that peers use without that file.
/// A running cluster needs it while only some of its nodes have a secret.
const AS_DEFAULT_USER: &str = "user:default";

static DEFAULT_USER: LazyLock<Arc<User>> =
    LazyLock::new(|| Arc::new(User::unrestricted(DEFAULT_NAME)));
static PEER: LazyLock<Arc<User>> = LazyLock::new(|| Arc::new(User::unrestricted(PEER_NAME)));

/// Why a node cannot tell who may use it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum AccountsError {
    /// The users file, the password file or the cluster's secret file is faulty.
    #[error(transparent)]
    SecretFile(#[from] SecretFileError),
    /// The node has nothing to log in to its peers with.
    #[error(
        "in a cluster, --users needs --cluster-secret-file, so that nodes can log in to each other"
    )]
    NoPeerLogin,
}

/// Where the accounts come from.
#[derive(Default)]
pub(crate) struct AccountSources {
    pub(crate) password: Option<String>,
    pub(crate) password_file: Option<PathBuf>,
    pub(crate) users_file: Option<PathBuf>,
    pub(crate) cluster_secret_file: Option<PathBuf>,
}

/// What a node logs in to its peers with.
pub(crate) enum PeerLogin {
    ClusterSecret(String),
    Password(String),
}

impl PeerLogin {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        match self {
            PeerLogin::ClusterSecret(text) | PeerLogin::Password(text) => text.as_bytes(),
        }
    }
}

pub(crate) struct Accounts {
    /// Those of the built-in user `default`.
    passwords: Option<Live<Secrets>>,
    users: Option<Live<NamedUsers>>,
    cluster_secrets: Option<Live<Secrets>>,
}

impl Accounts {
    /// Reads the files, and keeps them current.
    pub(crate) fn watch(
        sources: AccountSources,
        has_peers: bool,
    ) -> Result<Accounts, AccountsError> {
        let passwords = match (&sources.password_file, sources.password) {
            (Some(path), _) => Some(Secrets::watch(path)?),
            (None, Some(password)) => Some(Live::new(Secrets::one(password))),
            (None, None) => None,
        };
        let has_password = passwords.is_some();
        let users = match sources.users_file {
            Some(path) => Some(watch_files(&path.clone(), &[], move || {
                read_users_file(&path, has_password)
            })?),
            None => None,
        };
        let has_default_user = has_password || users.is_none();
        let cluster_secrets = match &sources.cluster_secret_file {
            Some(path) => Some(watch_cluster_secrets(path, has_default_user)?),
            None => None,
        };
        if has_peers && !has_default_user && cluster_secrets.is_none() {
            return Err(AccountsError::NoPeerLogin);
        }
        Ok(Accounts {
            passwords,
            users,
            cluster_secrets,
        })
    }

    /// Whether a client is served without logging in.
    pub(crate) fn is_open(&self) -> bool {
        self.passwords.is_none() && self.users.is_none()
    }

    /// The user that a new connection starts as.
    pub(crate) fn anonymous_user(&self) -> Option<Arc<User>> {
        self.is_open().then(|| DEFAULT_USER.clone())
    }

    /// `AUTH password`, which is also how a peer logs in.
    pub(crate) fn log_in_unnamed(&self, password: &[u8]) -> Option<Arc<User>> {
        if let Some(secrets) = &self.cluster_secrets
            && password != AS_DEFAULT_USER.as_bytes()
            && is_listed(password, &secrets.current())
        {
            return Some(PEER.clone());
        }
        if self.is_open() {
            return None;
        }
        self.log_in(DEFAULT_NAME.as_bytes(), password)
    }

    /// `AUTH name password`. An open node accepts any password for `default`, as Redis does.
    pub(crate) fn log_in(&self, name: &[u8], password: &[u8]) -> Option<Arc<User>> {
        let is_default = name == DEFAULT_NAME.as_bytes();
        if is_default && let Some(passwords) = &self.passwords {
            return is_listed(password, &passwords.current()).then(|| DEFAULT_USER.clone());
        }
        let Some(users) = &self.users else {
            return is_default.then(|| DEFAULT_USER.clone());
        };
        // This comes first, so that an unknown name takes as long as a wrong password.
        let digest = PasswordDigest::of(password);
        let users = users.current();
        let account = users.get(str::from_utf8(name).ok()?)?;
        digest
            .is_among(&account.passwords)
            .then(|| account.user.clone())
    }

    /// It is marked as changed when the users file has been reloaded.
    pub(crate) fn subscribe(&self) -> Option<watch::Receiver<()>> {
        self.users.as_ref().map(Live::subscribe)
    }

    /// A user who logged in earlier, with the rights that it has now. `None` if it is gone.
    pub(crate) fn renew(&self, user: &Arc<User>) -> Option<Arc<User>> {
        if Arc::ptr_eq(user, &DEFAULT_USER) || Arc::ptr_eq(user, &PEER) {
            return Some(user.clone());
        }
        let users = self.users.as_ref()?.current();
        Some(users.get(&user.name)?.user.clone())
    }

    pub(crate) fn may_open_link(&self, user: &Arc<User>) -> bool {
        let admits_default_user = match &self.cluster_secrets {
            Some(secrets) => lists_default_user(&secrets.current()),
            None => true,
        };
        Arc::ptr_eq(user, &PEER) || (admits_default_user && Arc::ptr_eq(user, &DEFAULT_USER))
    }

    pub(super) fn peer_login(&self) -> Option<PeerLogin> {
        if let Some(secrets) = self.cluster_secrets.as_ref().map(Live::current)
            && secrets.first() != AS_DEFAULT_USER
        {
            return Some(PeerLogin::ClusterSecret(secrets.first().to_owned()));
        }
        let passwords = self.passwords.as_ref()?.current();
        Some(PeerLogin::Password(passwords.first().to_owned()))
    }
}

fn watch_cluster_secrets(
    path: &Path,
    has_default_user: bool,
) -> Result<Live<Secrets>, SecretFileError> {
    let check = move |line: &str| {
        if line == AS_DEFAULT_USER && !has_default_user {
            return Err("on a node with --users, user:default needs --password or --password-file");
        }
        Ok(())
    };
    let file = path.to_owned();
    watch_files(path, &[], move || {
        let secrets = Secrets::read_checked(&file, check)?;
        if lists_default_user(&secrets) {
            let file = file.display();
            tracing::warn!(
                "{file} lists {AS_DEFAULT_USER}, so that user can still open peer links"
            );
        }
        Ok(secrets)
    })
}

fn lists_default_user(secrets: &Secrets) -> bool {
    secrets.iter().any(|line| line == AS_DEFAULT_USER)
}

fn is_listed(password: &[u8], secrets: &Secrets) -> bool {
    let accepted: Vec<_> = secrets.iter().map(PasswordDigest::of).collect();
    PasswordDigest::of(password).is_among(&accepted)
}
