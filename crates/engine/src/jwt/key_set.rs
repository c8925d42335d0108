//! The keys that tokens may be signed with, and the check of a signature.
//!
//! A key decides which algorithms it verifies. A token's header only chooses among those.

use std::hash::{DefaultHasher, Hash, Hasher};

use jsonwebtoken::crypto::aws_lc::DEFAULT_PROVIDER;
use jsonwebtoken::jwk::{AlgorithmParameters, EllipticCurve, Jwk, KeyOperations, PublicKeyUse};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, DecodingKeyKind};
use serde_json::Value;
use tollgate_rules::TokenError;

use super::token::Token;

/// The size of the largest JWK set.
pub(super) const MAX_SET_BYTES: usize = 1 << 20;
const MAX_KEYS: usize = 256;
/// Several keys can fit a token that has no `kid`. This bounds what a forged one costs.
const MAX_KEYS_TRIED: usize = 4;
/// The sizes that the library verifies: 2,048 to 8,192 bits.
const RSA_MODULUS_BYTES: std::ops::RangeInclusive<usize> = 256..=1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Why a document is not a JWK set. No message quotes it, since it may be some other, secret file.
#[derive(Debug, thiserror::Error)]
pub(super) enum KeySetError {
    #[error("it is larger than {MAX_SET_BYTES} bytes")]
    TooLarge,
    #[error("it is not JSON: {0}")]
    NotJson(serde_json::Error),
    #[error("it is not a JWK set: it has no list named \"keys\"")]
    NoKeys,
    #[error("it has more than {MAX_KEYS} keys")]
    TooManyKeys,
}

/// Equal for sets with the same keys, in any order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct KeySetId(u64);

#[derive(Default)]
pub(super) struct KeySet {
    pub(super) id: KeySetId,
    keys: Vec<Key>,
    /// Why each of the other keys was left out.
    pub(super) skipped: Vec<String>,
}

struct Key {
    id: Option<String>,
    algorithms: Vec<Algorithm>,
    key: DecodingKey,
}

impl KeySet {
    /// It is `None` if the secret is empty.
    pub(super) fn of_secret(secret: &[u8]) -> Option<KeySet> {
        let key = Key {
            id: None,
            algorithms: AlgorithmFamily::Hmac.algorithms().to_vec(),
            key: DecodingKey::from_secret(secret).ok()?,
        };
        Some(KeySet {
            keys: vec![key],
            ..KeySet::default()
        })
    }

    /// Reads a JWK set. A key that cannot be used is left out.
    pub(super) fn parse(json: &[u8]) -> Result<KeySet, KeySetError> {
        if json.len() > MAX_SET_BYTES {
            return Err(KeySetError::TooLarge);
        }
        let json = json.strip_prefix(BYTE_ORDER_MARK).unwrap_or(json);
        let document: Value = serde_json::from_slice(json).map_err(KeySetError::NotJson)?;
        let entries = document["keys"].as_array().ok_or(KeySetError::NoKeys)?;
        if entries.len() > MAX_KEYS {
            return Err(KeySetError::TooManyKeys);
        }
        let mut set = KeySet::default();
        for (number, entry) in (1..).zip(entries) {
            match Key::parse(entry) {
                Ok(key) => set.keys.push(key),
                Err(cause) => set.skipped.push(format!("key {number} {cause}")),
            }
        }
        let mut texts: Vec<String> = entries.iter().map(Value::to_string).collect();
        texts.sort_unstable();
        let mut hasher = DefaultHasher::new();
        texts.hash(&mut hasher);
        set.id = KeySetId(hasher.finish());
        Ok(set)
    }

    pub(super) fn len(&self) -> usize {
        self.keys.len()
    }

    pub(super) fn check_signature(&self, token: &Token) -> Result<(), TokenError> {
        let candidates = self.keys.iter().filter(|key| key.fits(token));
        let mut error = TokenError::UnknownKey;
        for key in candidates.take(MAX_KEYS_TRIED) {
            if key.has_signed(token) {
                return Ok(());
            }
            error = TokenError::BadSignature;
        }
        Err(error)
    }
}

impl Key {
    fn parse(entry: &Value) -> Result<Key, &'static str> {
        let jwk: Jwk = serde_json::from_value(entry.clone()).map_err(|_| "is not a JWK")?;
        if !is_for_signatures(&jwk) {
            return Err("is not for signatures");
        }
        let mut algorithms = algorithms_of_type(&jwk.algorithm)?.to_vec();
        if let Some(named) = jwk.common.key_algorithm {
            algorithms.retain(|algorithm| named == (*algorithm).into());
            if algorithms.is_empty() {
                return Err("has an `alg` that is not supported for its type");
            }
        }
        let mut key = DecodingKey::from_jwk(&jwk).map_err(|_| "is not valid base64url")?;
        if let DecodingKeyKind::RsaModulusExponent { n, e } = key.kind() {
            let modulus = without_leading_zeros(n);
            if !RSA_MODULUS_BYTES.contains(&modulus.len()) {
                return Err("does not have 2048 to 8192 bits");
            }
            key = DecodingKey::from_rsa_raw_components(modulus, without_leading_zeros(e));
        }
        Ok(Key {
            id: jwk.common.key_id,
            algorithms,
            key,
        })
    }

    fn fits(&self, token: &Token) -> bool {
        let has_other_id = self.id.is_some() && token.key_id.is_some() && self.id != token.key_id;
        !has_other_id && self.algorithms.contains(&token.algorithm)
    }

    /// The library's own `decode` uses a process-wide provider, and panics if the application
    /// has built it with two.
    fn has_signed(&self, token: &Token) -> bool {
        match (DEFAULT_PROVIDER.verifier_factory)(&token.algorithm, &self.key) {
            Ok(verifier) => verifier.verify(token.signed, &token.signature).is_ok(),
            Err(_) => false,
        }
    }
}

fn is_for_signatures(jwk: &Jwk) -> bool {
    if let Some(key_use) = &jwk.common.public_key_use {
        return *key_use == PublicKeyUse::Signature;
    }
    match &jwk.common.key_operations {
        Some(operations) => operations.contains(&KeyOperations::Verify),
        None => true,
    }
}

fn algorithms_of_type(key: &AlgorithmParameters) -> Result<&'static [Algorithm], &'static str> {
    const UNSUPPORTED: &str = "is not a whole RSA, P-256, P-384 or Ed25519 key";
    match key {
        AlgorithmParameters::RSA(_) => Ok(AlgorithmFamily::Rsa.algorithms()),
        AlgorithmParameters::EllipticCurve(key) => match key.curve {
            EllipticCurve::P256 => Ok(&[Algorithm::ES256]),
            EllipticCurve::P384 => Ok(&[Algorithm::ES384]),
            _ => Err(UNSUPPORTED),
        },
        AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => {
            Ok(&[Algorithm::EdDSA])
        }
        // Whoever can read the set could sign with it.
        AlgorithmParameters::OctetKey(_) => Err("is a shared secret, which needs `secret_env`"),
        _ => Err(UNSUPPORTED),
    }
}

/// Some issuers write a sign byte before a number, as RFC 7518 section 6.3.1.1 notes.
fn without_leading_zeros(mut number: &[u8]) -> &[u8] {
    while let [0, rest @ ..] = number {
        number = rest;
    }
    number
}
