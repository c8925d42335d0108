//! The `[jwt]` table, and the verifier that gives a bearer token its claims.
//!
//! Verifying needs keys, and so I/O. The engine supplies the verifier when it puts rules in force.
//! Rules that are only checked or stored have none, and need no secret or network.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use http::Uri;

use crate::claims::Claims;
use crate::error::RulesError;

/// How a client that a claim names is written, as in `jwt:acme`.
const CLIENT_PREFIX: &str = "jwt:";

/// Where the keys that verify tokens come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeySource {
    /// A JWK set at an `http` or `https` URL.
    Url(Uri),
    /// A JWK set in a file.
    File(PathBuf),
    /// The name of an environment variable that has a shared secret.
    SecretEnv(String),
}

/// What `[jwt]` says.
#[derive(Clone, Debug)]
pub struct JwtSettings {
    /// Where the keys are.
    pub keys: KeySource,
    /// What a token's `iss` must be, if anything.
    pub issuer: Option<String>,
    /// A token's `aud` must have one of these, unless there are none.
    pub audiences: Vec<String>,
    /// An error with no cause, at the setting that names the keys.
    pub(crate) keys_position: RulesError,
}

impl JwtSettings {
    /// The error for keys that cannot be loaded.
    pub fn keys_error(&self, cause: impl Display) -> RulesError {
        RulesError {
            cause: cause.to_string(),
            ..self.keys_position
        }
    }
}

/// Checks bearer tokens. It is called on the path of a request, so it never waits.
pub trait TokenVerifier: Send + Sync {
    /// The claims of a token that is valid at `now`.
    fn verify(&self, token: &[u8], now: SystemTime) -> Result<Arc<Claims>, TokenError>;
}

/// Why a token has no claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TokenError {
    /// It cannot be read.
    #[error("it is not a signed JWT with `exp` and a known algorithm, or it is too long")]
    Malformed,
    /// Its `exp` has come.
    #[error("it has expired")]
    Expired,
    /// Its `nbf` has not come.
    #[error("it is not valid yet")]
    NotYetValid,
    /// Its `iss` is missing or wrong.
    #[error("its `iss` is not the issuer in [jwt]")]
    WrongIssuer,
    /// Its `aud` is missing or wrong.
    #[error("its `aud` is not the audience in [jwt]")]
    WrongAudience,
    /// There is no key to check it with.
    #[error("no key that is loaded has its `kid` and algorithm")]
    UnknownKey,
    /// It is forged or damaged.
    #[error("its signature is wrong")]
    BadSignature,
}

/// A rule set's `[jwt]` table.
#[derive(Clone)]
pub(crate) struct Jwt {
    pub(crate) settings: JwtSettings,
    pub(crate) verifier: Option<Arc<dyn TokenVerifier>>,
}

impl Jwt {
    pub(crate) fn verify(&self, token: &[u8], now: SystemTime) -> Result<Arc<Claims>, TokenError> {
        match &self.verifier {
            Some(verifier) => verifier.verify(token, now),
            None => Err(TokenError::UnknownKey),
        }
    }
}

/// The value in a client's id that is written `jwt:VALUE`.
pub(crate) fn claim_value_in(id: &str) -> Option<&str> {
    let (prefix, value) = id.trim().split_at_checked(CLIENT_PREFIX.len())?;
    if !prefix.eq_ignore_ascii_case(CLIENT_PREFIX) {
        return None;
    }
    Some(value.trim())
}
