//! Who may read, and who may do everything.

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::problem::Problem;

/// The tokens' hashes, which compare in the same time whatever is sent.
pub struct Tokens {
    admin: [u8; 32],
    rules: Option<[u8; 32]>,
}

fn hash(token: &[u8]) -> [u8; 32] {
    Sha256::digest(token.trim_ascii()).into()
}

impl Tokens {
    /// The admin token may do everything, and the rules token may read rules and clients.
    pub fn new(admin: &str, rules: Option<&str>) -> Tokens {
        Tokens {
            admin: hash(admin.as_bytes()),
            rules: rules.map(|token| hash(token.as_bytes())),
        }
    }

    /// A token that nobody can guess.
    pub fn invent() -> Result<String, getrandom::Error> {
        Ok(format!(
            "{:016x}{:016x}",
            getrandom::u64()?,
            getrandom::u64()?
        ))
    }

    pub(crate) fn check(&self, headers: &HeaderMap, only_reads: bool) -> Result<(), Problem> {
        let credentials = headers
            .get(AUTHORIZATION)
            .and_then(|value| value.as_bytes().split_at_checked(7));
        let Some((_, token)) =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"bearer "))
        else {
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "send a token as Authorization: Bearer",
            ));
        };
        let is = |known: [u8; 32]| bool::from(hash(token).ct_eq(&known));
        match (is(self.admin), self.rules.is_some_and(is)) {
            (true, _) => Ok(()),
            (_, true) if only_reads => Ok(()),
            (_, true) => Err(Problem::new(
                StatusCode::FORBIDDEN,
                "this needs the admin token",
            )),
            _ => Err(Problem::new(StatusCode::UNAUTHORIZED, "the token is wrong")),
        }
    }
}
