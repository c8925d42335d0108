//! Which servers are trusted when dialling with TLS.

use std::path::Path;

use rustls::{ClientConfig, RootCertStore};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

/// Trusts the PEM certificates in `ca_file`, or else the system's.
pub fn client_config(ca_file: Option<&Path>) -> Result<ClientConfig, String> {
    let found = if ca_file.is_some() { load_certs_from_paths(ca_file, None) } else { load_native_certs() };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found.certs);
    if roots.is_empty() {
        let place = ca_file.map_or("the system's store".into(), |path| path.display().to_string());
        let cause = found.errors.first().map(|error| format!(": {error}")).unwrap_or_default();
        return Err(format!("found no certificate to trust in {place}{cause}"));
    }
    Ok(trusting(roots))
}

/// For a connector that needs a configuration and will make no TLS connection.
pub fn trusting_nobody() -> ClientConfig {
    trusting(RootCertStore::empty())
}

fn trusting(roots: RootCertStore) -> ClientConfig {
    // Named, since an application may have compiled in a second provider.
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().expect("the provider supports them");
    builder.with_root_certificates(roots).with_no_client_auth()
}
