//! TLS configurations, from PEM files.

mod peer;
mod pem;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
pub use rustls::{ClientConfig, ServerConfig};
use rustls::{ConfigBuilder, RootCertStore, WantsVerifier};
use rustls_native_certs::load_native_certs;

use self::peer::PeerVerifier;
use crate::reload::watch_files;
use crate::{Live, TlsError};

/// The PEM files with which a server or a client proves who it is.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The certificate, followed by any intermediates.
    pub cert: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

impl Identity {
    /// Checks that both files can be read, and that the key is the certificate's.
    pub fn check(&self) -> Result<(), TlsError> {
        server_config(self)?;
        Ok(())
    }

    /// Reads both files for a server, and keeps them current.
    pub fn watch(&self) -> Result<Live<ServerConfig>, TlsError> {
        let identity = self.clone();
        watch_files(&self.cert, &[&self.key], move || server_config(&identity))
    }

    /// At least one certificate.
    fn read_chain(&self) -> Result<Vec<CertificateDer<'static>>, TlsError> {
        let chain = pem::read_all(&self.cert).map_err(|cause| self.faulty_certificate(cause))?;
        if chain.is_empty() {
            return Err(self.faulty_certificate("it holds no PEM certificate"));
        }
        Ok(chain)
    }

    fn read_key(&self) -> Result<PrivateKeyDer<'static>, TlsError> {
        let keys = pem::read_all(&self.key).map_err(|cause| self.faulty_key(cause))?;
        keys.into_iter()
            .next()
            .ok_or_else(|| self.faulty_key("it holds no unencrypted PEM private key"))
    }

    fn faulty_certificate(&self, cause: impl Display) -> TlsError {
        TlsError::Certificate {
            path: self.cert.clone(),
            cause: cause.to_string(),
        }
    }

    fn faulty_key(&self, cause: impl Display) -> TlsError {
        TlsError::PrivateKey {
            path: self.key.clone(),
            cause: cause.to_string(),
        }
    }
}

/// For a server that asks for no client certificate.
pub fn server_config(identity: &Identity) -> Result<ServerConfig, TlsError> {
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("the provider supports them")
        .with_no_client_auth()
        .with_single_cert(identity.read_chain()?, identity.read_key()?)
        .map_err(|cause| identity.faulty_key(cause))
}

/// For a client that trusts the PEM certificates in `ca_file`, or else the system's.
pub fn client_config(
    ca_file: Option<&Path>,
    identity: Option<&Identity>,
) -> Result<ClientConfig, TlsError> {
    let builder = client_builder().with_root_certificates(read_roots(ca_file)?);
    let Some(identity) = identity else {
        return Ok(builder.with_no_client_auth());
    };
    builder
        .with_client_auth_cert(identity.read_chain()?, identity.read_key()?)
        .map_err(|cause| identity.faulty_key(cause))
}

/// For a client that will not use TLS, on a machine that may have no certificates.
pub fn unused_client_config() -> ClientConfig {
    client_builder()
        .with_root_certificates(RootCertStore::empty())
        .with_no_client_auth()
}

/// For a node that dials its peers. It trusts what [`client_config`] does, and also any peer that
/// has the node's own certificate, or one that is itself in `ca_file`.
pub fn peer_config(own: &Identity, ca_file: Option<&Path>) -> Result<ClientConfig, TlsError> {
    let mut known = vec![own.read_chain()?.swap_remove(0)];
    if let Some(path) = ca_file {
        known.extend(read_ca_file(path)?);
    }
    let roots = match read_roots(ca_file) {
        Ok(roots) => roots,
        // The node's own certificate is enough on a machine that has no others.
        Err(_) if ca_file.is_none() => RootCertStore::empty(),
        Err(error) => return Err(error),
    };
    let verifier = PeerVerifier::new(known, roots, provider())
        .map_err(|cause| own.faulty_certificate(cause))?;
    Ok(client_builder()
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth())
}

/// It is named, since an application may have compiled in a second provider.
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

fn client_builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("the provider supports them")
}

fn read_roots(ca_file: Option<&Path>) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    let (place, cause) = match ca_file {
        Some(path) => {
            roots.add_parsable_certificates(read_ca_file(path)?);
            (path.display().to_string(), None)
        }
        None => {
            let found = load_native_certs();
            roots.add_parsable_certificates(found.certs);
            let cause = found.errors.first().map(ToString::to_string);
            ("the system's store".to_owned(), cause)
        }
    };
    if roots.is_empty() {
        return Err(TlsError::NoRoots { place, cause });
    }
    Ok(roots)
}

/// One faulty block spoils the file, or a CA that was cut short would silently go untrusted.
fn read_ca_file(path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    pem::read_all(path).map_err(|cause| TlsError::NoRoots {
        place: path.display().to_string(),
        cause: Some(cause.to_string()),
    })
}
