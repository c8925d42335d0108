//! Who may use a node: its password and its certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;
use tollgate_net::{Connector, tls};

use crate::Error;

/// Compares digests in constant time, so that timing shows neither the password nor its length.
pub(crate) fn password_matches(password: &str, attempt: &[u8]) -> bool {
    verify_slices_are_equal(
        digest(&SHA256, password.as_bytes()).as_ref(),
        digest(&SHA256, attempt).as_ref(),
    )
    .is_ok()
}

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

fn unusable<E: ToString>(what: &'static str, path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::Tls(what, path.into(), cause.to_string())
}

impl TlsFiles {
    /// The certificate chain and its key.
    pub fn read(&self) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), Error> {
        let chain = CertificateDer::pem_file_iter(&self.cert)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain.map_err(unusable("certificate", &self.cert))?;
        if chain.is_empty() {
            return Err(unusable("certificate", &self.cert)(
                "it holds no PEM certificate",
            ));
        }
        Ok((
            chain,
            PrivateKeyDer::from_pem_file(&self.key).map_err(unusable("private key", &self.key))?,
        ))
    }

    pub(crate) fn connector(&self) -> Result<Connector, Error> {
        let own = tls::Identity {
            cert: self.cert.clone(),
            key: self.key.clone(),
        };
        let path = self.ca.as_ref().unwrap_or(&self.cert);
        let config = tls::peer_config(&own, self.ca.as_deref());
        Ok(Connector::with_tls(
            config.map_err(unusable("certificate", path))?,
        ))
    }

    pub(crate) fn acceptor(&self) -> Result<TlsAcceptor, Error> {
        let (chain, key) = self.read()?;
        let config = rustls::ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        let config = config
            .with_safe_default_protocol_versions()
            .expect("the provider supports them");
        let config = config.with_no_client_auth().with_single_cert(chain, key);
        Ok(Arc::new(config.map_err(unusable("private key", &self.key))?).into())
    }
}
