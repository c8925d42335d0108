//! A node's TLS files, and the two ends of TLS that are made from them.

use std::path::PathBuf;
use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tollgate_net::reload::watch_files;
use tollgate_net::tls::{self, Identity};
use tollgate_net::{Connector, Live, TlsError};

/// The PEM files that a node serves TLS with.
#[derive(Clone, Debug)]
pub struct TlsFiles {
    /// The certificate, followed by any intermediates.
    pub cert: PathBuf,
    /// Its private key.
    pub key: PathBuf,
    /// What to trust in peers besides this very certificate, in place of the system's.
    pub ca: Option<PathBuf>,
}

/// The two ends of TLS, made from one reading of the files.
pub(crate) struct Tls {
    /// For the connections that clients and peers open to this node.
    pub(crate) acceptor: TlsAcceptor,
    /// For the connections that this node opens to its peers.
    pub(crate) connector: Connector,
}

impl TlsFiles {
    /// Reads the files, and keeps them current. They are loaded together, so that a certificate is
    /// never in force without its key.
    pub(crate) fn watch(&self, has_peers: bool) -> Result<Live<Tls>, TlsError> {
        let mut other_paths = vec![self.key.as_path()];
        other_paths.extend(self.ca.as_deref());
        let files = self.clone();
        watch_files(&self.cert, &other_paths, move || files.read(has_peers))
    }

    /// A node that has no peers reads no trusted certificates.
    fn read(&self, has_peers: bool) -> Result<Tls, TlsError> {
        let acceptor = self.acceptor()?;
        let connector = if has_peers {
            self.connector()?
        } else {
            Connector::default()
        };
        Ok(Tls {
            acceptor,
            connector,
        })
    }

    fn acceptor(&self) -> Result<TlsAcceptor, TlsError> {
        let config = tls::server_config(&self.identity())?;
        Ok(Arc::new(config).into())
    }

    fn connector(&self) -> Result<Connector, TlsError> {
        let config = tls::peer_config(&self.identity(), self.ca.as_deref());
        match (config, &self.ca) {
            (Ok(config), _) => Ok(Connector::with_tls(config)),
            (Err(error @ TlsError::NoRoots { .. }), Some(ca)) => Err(TlsError::Certificate {
                path: ca.clone(),
                cause: error.to_string(),
            }),
            (Err(error), _) => Err(error),
        }
    }

    fn identity(&self) -> Identity {
        Identity {
            cert: self.cert.clone(),
            key: self.key.clone(),
        }
    }
}
