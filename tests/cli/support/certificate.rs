//! A self-signed certificate for localhost, in temporary PEM files.

use tempfile::TempDir;

pub(crate) struct Certificate {
    pub(crate) cert_path: String,
    pub(crate) key_path: String,
    _folder: TempDir,
}

impl Certificate {
    pub(crate) fn generate() -> Certificate {
        let names = ["localhost".into(), "127.0.0.1".into()];
        let generated = rcgen::generate_simple_self_signed(names).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let cert_path = folder.path().join("cert.pem").display().to_string();
        let key_path = folder.path().join("key.pem").display().to_string();
        std::fs::write(&cert_path, generated.cert.pem()).unwrap();
        std::fs::write(&key_path, generated.signing_key.serialize_pem()).unwrap();
        Certificate {
            cert_path,
            key_path,
            _folder: folder,
        }
    }
}
