//! Why TLS cannot be set up. It exists without the `tls` feature too.

use std::path::PathBuf;

/// Why TLS cannot be set up.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    /// The `tls` feature is off.
    #[error("rediss:// needs the `tls` feature of tollgate-client")]
    NotCompiled,
    /// There is no certificate to trust.
    #[error("found no certificate to trust in {place}{}", with_colon(.cause))]
    NoRoots {
        /// A file, or the system's store.
        place: String,
        /// Why it could not be read, if that is known.
        cause: Option<String>,
    },
    /// A certificate file is missing or faulty.
    #[error("cannot use the TLS certificate {path}: {cause}")]
    Certificate {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A private key file is missing or faulty, or is not the certificate's.
    #[error("cannot use the TLS private key {path}: {cause}")]
    PrivateKey {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
}

fn with_colon(cause: &Option<String>) -> String {
    match cause {
        Some(cause) => format!(": {cause}"),
        None => String::new(),
    }
}
