//! From a token to its claims, by way of the cache.

use std::sync::Arc;
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use tollgate_rules::{Claims, JwtSettings, TokenError, TokenVerifier};

use super::cache::Cache;
use super::key_set::KeySetId;
use super::keys::Keys;
use super::telemetry;
use super::token::{Lifetime, Token};

const MAX_TOKEN_BYTES: usize = 16 << 10;

/// Each compilation of the rules has its own, so a cached token never outlives the settings that
/// it was checked against.
pub(super) struct Verifier {
    settings: JwtSettings,
    keys: Arc<Keys>,
    /// Only tokens that passed go in, so forged ones cannot push them out.
    cache: Cache<Verified>,
}

#[derive(Clone)]
struct Verified {
    claims: Arc<Claims>,
    lifetime: Lifetime,
    key_set: KeySetId,
}

impl Verifier {
    pub(super) fn new(settings: JwtSettings, keys: Arc<Keys>) -> Verifier {
        Verifier {
            settings,
            keys,
            cache: Cache::new(),
        }
    }

    fn claims_of(&self, text: &[u8], now: SystemTime) -> Result<Arc<Claims>, TokenError> {
        if text.len() > MAX_TOKEN_BYTES {
            return Err(TokenError::Malformed);
        }
        let key_set = self.keys.current();
        let hash = Sha256::digest(text).into();
        if let Some(verified) = self.cache.get(&hash)
            && verified.key_set == key_set.id
        {
            verified.lifetime.check(now)?;
            return Ok(verified.claims);
        }

        // The signature costs the most, so it is checked last.
        let token = Token::parse(text).ok_or(TokenError::Malformed)?;
        token.check_issuer_and_audience(&self.settings)?;
        token.lifetime.check(now)?;
        if let Err(error) = key_set.check_signature(&token) {
            // The issuer may have a new key, under a new `kid` or under an old one.
            self.keys.request_refresh();
            return Err(error);
        }
        telemetry::token_verified();

        let claims = Arc::new(Claims::new(&token.payload));
        let verified = Verified {
            claims: Arc::clone(&claims),
            lifetime: token.lifetime,
            key_set: key_set.id,
        };
        self.cache.insert(hash, verified, claims.size_in_bytes());
        Ok(claims)
    }
}

impl TokenVerifier for Verifier {
    fn verify(&self, token: &[u8], now: SystemTime) -> Result<Arc<Claims>, TokenError> {
        self.claims_of(token, now)
            .inspect_err(|error| telemetry::token_failed(*error))
    }
}
