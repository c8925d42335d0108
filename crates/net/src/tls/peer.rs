//! Lets the nodes of a cluster share one certificate, whatever names it has.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{VerifierBuilderError, WebPkiServerVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// Accepts a known certificate, and verifies any other as usual. Either way, the handshake's
/// signature shows that the peer has the private key.
#[derive(Debug)]
pub(super) struct PeerVerifier {
    /// The node's own, and those in its CA file: while a shared one is replaced, peers have either.
    known: Vec<CertificateDer<'static>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl PeerVerifier {
    pub(super) fn new(
        known: Vec<CertificateDer<'static>>,
        mut roots: RootCertStore,
        provider: Arc<CryptoProvider>,
    ) -> Result<PeerVerifier, VerifierBuilderError> {
        roots.add_parsable_certificates(known.clone());
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build()?;
        Ok(PeerVerifier { known, usual })
    }
}

impl ServerCertVerifier for PeerVerifier {
    fn verify_server_cert(
        &self,
        cert: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.known.contains(cert) {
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
