//! A token, taken apart, and the checks of its registered claims.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use jsonwebtoken::Algorithm;
use jsonwebtoken::dangerous::insecure_decode;
use serde_json::{Map, Value};
use tollgate_rules::{JwtSettings, TokenError};

/// Many backends take a signature with padding, so adding some must not hide the claims.
const SIGNATURE_ENCODING: GeneralPurpose = GeneralPurpose::new(
    &URL_SAFE,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A token whose signature has not been checked.
pub(super) struct Token<'a> {
    pub(super) algorithm: Algorithm,
    pub(super) key_id: Option<String>,
    pub(super) payload: Map<String, Value>,
    pub(super) lifetime: Lifetime,
    /// The text that the signature covers.
    pub(super) signed: &'a [u8],
    pub(super) signature: Vec<u8>,
}

/// In seconds since the epoch.
#[derive(Clone, Copy)]
pub(super) struct Lifetime {
    not_before: f64,
    expires: f64,
}

impl Token<'_> {
    pub(super) fn parse(text: &[u8]) -> Option<Token<'_>> {
        let last_dot = text.iter().rposition(|byte| *byte == b'.')?;
        let signature = SIGNATURE_ENCODING.decode(&text[last_dot + 1..]);
        let decoded = insecure_decode::<Map<String, Value>>(text).ok()?;
        // `crit` lists extensions that a verifier must understand.
        if decoded.header.crit.is_some() {
            return None;
        }
        Some(Token {
            algorithm: decoded.header.alg,
            key_id: decoded.header.kid,
            lifetime: Lifetime::of(&decoded.claims)?,
            payload: decoded.claims,
            signed: &text[..last_dot],
            signature: signature.ok()?,
        })
    }

    pub(super) fn check_issuer_and_audience(
        &self,
        settings: &JwtSettings,
    ) -> Result<(), TokenError> {
        let issuer = self.payload.get("iss").and_then(Value::as_str);
        if settings.issuer.is_some() && issuer != settings.issuer.as_deref() {
            return Err(TokenError::WrongIssuer);
        }
        let audiences = match self.payload.get("aud") {
            Some(Value::Array(several)) => &several[..],
            Some(one) => std::slice::from_ref(one),
            None => &[],
        };
        let is_named = |wanted: &String| audiences.iter().any(|audience| audience == wanted);
        if !settings.audiences.is_empty() && !settings.audiences.iter().any(is_named) {
            return Err(TokenError::WrongAudience);
        }
        Ok(())
    }
}

impl Lifetime {
    fn of(payload: &Map<String, Value>) -> Option<Lifetime> {
        let not_before = match payload.get("nbf") {
            Some(time) => time.as_f64()?,
            None => 0.0,
        };
        Some(Lifetime {
            not_before,
            expires: payload.get("exp")?.as_f64()?,
        })
    }

    pub(super) fn check(self, now: SystemTime) -> Result<(), TokenError> {
        let now = now.duration_since(UNIX_EPOCH).unwrap_or_default();
        if now.as_secs_f64() >= self.expires {
            return Err(TokenError::Expired);
        }
        if now.as_secs_f64() < self.not_before {
            return Err(TokenError::NotYetValid);
        }
        Ok(())
    }
}
