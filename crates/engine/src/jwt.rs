//! Verifies bearer tokens, and keeps the keys for that current.
//!
//! A request runs `verifier`, `token`, `cache` and `key_set`, which do no I/O. `keys` and `fetch`
//! load the keys on other threads.

mod cache;
mod fetch;
mod key_set;
mod keys;
mod telemetry;
mod token;
mod verifier;

use std::path::Path;
use std::sync::Arc;

use tollgate_rules::{JwtSettings, KeySource, TokenVerifier};

use self::keys::Keys;
use self::verifier::Verifier;

/// A relative path of a key file starts from `folder`. The error is the cause, in words.
pub(crate) fn verifier_for(
    settings: &JwtSettings,
    folder: &Path,
) -> Result<Arc<dyn TokenVerifier>, String> {
    let source = match &settings.keys {
        KeySource::File(path) => KeySource::File(folder.join(path)),
        KeySource::Url(_) | KeySource::SecretEnv(_) => settings.keys.clone(),
    };
    let keys = Keys::shared(source)?;
    telemetry::describe_tokens();
    Ok(Arc::new(Verifier::new(settings.clone(), keys)))
}
