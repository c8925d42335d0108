//! The metrics and log lines about tokens and their keys.

use metrics::{counter, describe_counter, describe_gauge, gauge};
use tollgate_rules::TokenError;

use super::key_set::KeySet;

const TOKENS: &str = "tollgate_gateway_token_checks_total";
const KEYS: &str = "tollgate_gateway_jwks_keys";
const FAILING: &str = "tollgate_gateway_jwks_failing";

pub(super) fn describe_tokens() {
    describe_counter!(TOKENS, "Tokens that were newly verified, or that failed");
    counter!(TOKENS, "outcome" => "verified").increment(0);
}

/// A token that the cache answers for is not counted.
pub(super) fn token_verified() {
    counter!(TOKENS, "outcome" => "verified").increment(1);
}

pub(super) fn token_failed(error: TokenError) {
    let outcome = match error {
        TokenError::Malformed => "malformed",
        TokenError::Expired => "expired",
        TokenError::NotYetValid => "not_yet_valid",
        TokenError::WrongIssuer => "wrong_issuer",
        TokenError::WrongAudience => "wrong_audience",
        TokenError::UnknownKey => "unknown_key",
        TokenError::BadSignature => "bad_signature",
    };
    counter!(TOKENS, "outcome" => outcome).increment(1);
}

/// `jwks` is the set's URL or path.
pub(super) fn keys_loaded(jwks: &str, set: &KeySet) {
    describe_gauge!(KEYS, "Usable keys in a JWK set");
    gauge!(KEYS, "jwks" => jwks.to_owned()).set(set.len() as f64);
    if !set.skipped.is_empty() {
        tracing::warn!("left out of {jwks}: {}", set.skipped.join("; "));
    }
    if set.len() == 0 {
        tracing::error!("{jwks} has no usable key, so no token has claims");
    } else {
        tracing::info!(keys = set.len(), "loaded the keys of {jwks}");
    }
}

pub(super) fn keys_fetched(url: &str, is_ok: bool) {
    describe_gauge!(FAILING, "1 if the last fetch of a JWK set failed");
    gauge!(FAILING, "jwks" => url.to_owned()).set(u8::from(!is_ok));
}

/// A URL that the rules no longer name must not keep an alert firing.
pub(super) fn polling_ended(url: &str) {
    gauge!(FAILING, "jwks" => url.to_owned()).set(0);
}
