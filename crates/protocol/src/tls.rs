//! Which servers are trusted when dialling with TLS.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, WebPkiServerVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

/// The PEM certificates in `ca_file`, or else the system's.
fn roots(ca_file: Option<&Path>) -> Result<RootCertStore, String> {
    let found = if ca_file.is_some() {
        load_certs_from_paths(ca_file, None)
    } else {
        load_native_certs()
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let place = ca_file.map_or("the system's store".into(), |path| {
            path.display().to_string()
        });
        let cause = found
            .errors
            .first()
            .map(|error| format!(": {error}"))
            .unwrap_or_default();
        return Err(format!("found no certificate to trust in {place}{cause}"));
    }
    Ok(roots)
}

/// Starts a configuration that trusts the PEM certificates in `ca_file`, or else the system's. If TLS will not be `used`, it reads nothing.
pub fn trusting(
    ca_file: Option<&Path>,
    used: bool,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, String> {
    // Named, since an application may have compiled in a second provider.
    let builder = ClientConfig::builder_with_provider(default_provider().into());
    let builder = builder
        .with_safe_default_protocol_versions()
        .expect("the provider supports them");
    Ok(builder.with_root_certificates(if used {
        roots(ca_file)?
    } else {
        RootCertStore::empty()
    }))
}

/// For a node's peers: trusts as [`trusting`] does, and also whoever has the node's own certificate and its key.
pub fn peer_config(
    own: CertificateDer<'static>,
    ca_file: Option<&Path>,
) -> Result<ClientConfig, String> {
    let mut roots = if ca_file.is_some() {
        roots(ca_file)?
    } else {
        roots(None).unwrap_or_else(|_| RootCertStore::empty())
    };
    roots.add_parsable_certificates([own.clone()]);
    let usual =
        WebPkiServerVerifier::builder_with_provider(roots.into(), default_provider().into())
            .build();
    let mut config = trusting(None, false)?.with_no_client_auth();
    config
        .dangerous()
        .set_certificate_verifier(Arc::new(OwnOrUsual {
            own,
            usual: usual.map_err(|error| error.to_string())?,
        }));
    Ok(config)
}

#[derive(Debug)]
struct OwnOrUsual {
    own: CertificateDer<'static>,
    usual: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for OwnOrUsual {
    fn verify_server_cert(
        &self,
        cert: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if *cert == self.own {
            Ok(ServerCertVerified::assertion())
        } else {
            self.usual.verify_server_cert(cert, chain, name, ocsp, now)
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls12_signature(message, cert, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.usual.verify_tls13_signature(message, cert, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
