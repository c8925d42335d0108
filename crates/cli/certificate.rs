//! The flags that give a server its certificate.

use std::path::PathBuf;

use tollgate_net::tls::Identity;

#[derive(clap::Args)]
pub(crate) struct CertificateFlags {
    /// Speak only TLS, with this PEM certificate chain
    #[arg(
        long,
        env = "TOLLGATE_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(
        long,
        env = "TOLLGATE_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,
}

impl CertificateFlags {
    pub(crate) fn into_identity(self) -> Option<Identity> {
        Some(Identity {
            cert: self.tls_cert?,
            key: self.tls_key?,
        })
    }
}
