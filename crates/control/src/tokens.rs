//! Bearer tokens, and what each of them may do.

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use tollgate_net::{Live, Secrets};

use crate::error::RandomError;
use crate::problem::Problem;

const SCHEME: &[u8] = b"bearer ";

/// What a request needs to be allowed to do.
#[derive(Clone, Copy)]
pub(crate) enum Permission {
    /// Read rules and clients. Both tokens may.
    Read,
    /// Anything else. Only the admin token may.
    Admin,
}

/// Hashes have one length, so the time of a comparison says nothing about the token.
struct TokenHash([u8; 32]);

impl TokenHash {
    fn of(token: &[u8]) -> TokenHash {
        TokenHash(Sha256::digest(token.trim_ascii()).into())
    }

    fn is_among(&self, tokens: &Live<Secrets>) -> bool {
        let mut is_found = false;
        for token in tokens.current().iter() {
            is_found |= bool::from(self.0.ct_eq(&TokenHash::of(token.as_bytes()).0));
        }
        is_found
    }
}

/// The tokens that the service accepts.
pub struct Tokens {
    admin: Live<Secrets>,
    rules: Option<Live<Secrets>>,
}

impl Tokens {
    /// An admin token may do everything, and a rules token may read rules and clients.
    pub fn new(admin: Live<Secrets>, rules: Option<Live<Secrets>>) -> Tokens {
        Tokens { admin, rules }
    }

    /// Generates a token of 128 random bits.
    pub fn generate() -> Result<String, RandomError> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(RandomError)?;
        Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
    }

    pub(crate) fn authorize(&self, headers: &HeaderMap, needed: Permission) -> Result<(), Problem> {
        let Some(token) = bearer_token(headers) else {
            let detail = "send a token as Authorization: Bearer";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, detail));
        };
        let sent = TokenHash::of(token);
        let is_admin_token = sent.is_among(&self.admin);
        let is_rules_token = self
            .rules
            .as_ref()
            .is_some_and(|rules| sent.is_among(rules));
        if is_admin_token {
            return Ok(());
        }
        if !is_rules_token {
            return Err(Problem::new(StatusCode::UNAUTHORIZED, "the token is wrong"));
        }
        match needed {
            Permission::Read => Ok(()),
            Permission::Admin => {
                let detail = "this needs the admin token";
                Err(Problem::new(StatusCode::FORBIDDEN, detail))
            }
        }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let credentials = headers.get(AUTHORIZATION)?.as_bytes();
    let (scheme, token) = credentials.split_at_checked(SCHEME.len())?;
    if !scheme.eq_ignore_ascii_case(SCHEME) {
        return None;
    }
    Some(token)
}
