//! What a client trusts in nodes, and what it presents to them. Files are kept current.

use std::path::{Path, PathBuf};

use crate::reload::watch_files;
use crate::{Connector, Endpoint, Live, SecretFileError, Secrets, TlsError};

/// The files that a client of nodes may have.
#[derive(Clone, Debug, Default)]
pub struct CredentialFiles {
    /// The PEM certificates to trust for `rediss://`, in place of the system's.
    pub ca: Option<PathBuf>,
    /// The passwords, in place of one in each URL.
    pub password: Option<PathBuf>,
}

/// Why nodes cannot be dialled with these URLs and files.
#[derive(Debug, thiserror::Error)]
pub enum CredentialsError {
    /// The certificates to trust cannot be used.
    #[error(transparent)]
    Tls(#[from] TlsError),
    /// The password file cannot be used.
    #[error(transparent)]
    PasswordFile(#[from] SecretFileError),
    /// A rotation of the file would pass such a node by.
    #[error("a store URL has a password, and there is a password file too: give only one")]
    TwoPasswords,
    /// The name is not echoed, as it may be a password that lacks its colon.
    #[error(
        "a store URL must be like redis://[name]:password@host:port, unless there is a password \
         file, but one names a user and has no password"
    )]
    NoPassword,
}

#[derive(Clone)]
pub(crate) struct Credentials {
    /// For `rediss://` nodes.
    tls: Live<Connector>,
    passwords: Option<Live<Secrets>>,
}

impl Credentials {
    pub(crate) fn watch(
        nodes: &[Endpoint],
        files: &CredentialFiles,
    ) -> Result<Credentials, CredentialsError> {
        for node in nodes {
            check_login(node, files)?;
        }
        let tls = if nodes.iter().any(|node| node.uses_tls) {
            watch_trusted(files.ca.as_deref())?
        } else {
            Live::new(Connector::default())
        };
        let passwords = files.password.as_deref().map(Secrets::watch).transpose()?;
        Ok(Credentials { tls, passwords })
    }

    pub(crate) fn connector_for(&self, node: &Endpoint) -> Connector {
        if node.uses_tls {
            Connector::clone(&self.tls.current())
        } else {
            Connector::default()
        }
    }

    /// The passwords to try, in order.
    pub(crate) fn passwords_for(&self, node: &Endpoint) -> Vec<Vec<u8>> {
        match &self.passwords {
            Some(passwords) => passwords.current().iter().map(Vec::from).collect(),
            None => node.password.iter().cloned().collect(),
        }
    }
}

fn check_login(node: &Endpoint, files: &CredentialFiles) -> Result<(), CredentialsError> {
    let has_password = node.password.as_ref().is_some_and(|text| !text.is_empty());
    let has_file = files.password.is_some();
    if has_password && has_file {
        return Err(CredentialsError::TwoPasswords);
    }
    if node.user.is_some() && !has_password && !has_file {
        return Err(CredentialsError::NoPassword);
    }
    Ok(())
}

fn watch_trusted(ca_file: Option<&Path>) -> Result<Live<Connector>, TlsError> {
    let Some(path) = ca_file else {
        return Ok(Live::new(Connector::trusting(None)?));
    };
    let file = path.to_owned();
    watch_files(path, &[], move || Connector::trusting(Some(&file)))
}
