//! Tokens that carry a case's claims with no signature, so that a test needs no keys.

use std::sync::Arc;
use std::time::SystemTime;

use percent_encoding::{NON_ALPHANUMERIC, percent_decode, utf8_percent_encode};
use serde_json::Value;
use tollgate_rules::{Claims, TokenError, TokenVerifier};

const PREFIX: &str = "unsigned.";

pub(super) fn token_for(claims: &Value) -> String {
    let payload = claims.to_string();
    format!(
        "{PREFIX}{}",
        utf8_percent_encode(&payload, NON_ALPHANUMERIC)
    )
}

/// Believes the tokens of [`token_for`], and no others.
pub(super) struct UnsignedTokens;

impl TokenVerifier for UnsignedTokens {
    fn verify(&self, token: &[u8], _now: SystemTime) -> Result<Arc<Claims>, TokenError> {
        let Some(encoded) = token.strip_prefix(PREFIX.as_bytes()) else {
            return Err(TokenError::UnknownKey);
        };
        let payload: Vec<u8> = percent_decode(encoded).collect();
        let payload = serde_json::from_slice(&payload).map_err(|_| TokenError::Malformed)?;
        Ok(Arc::new(Claims::new(&payload)))
    }
}
