//! Bearer tokens, and whose they are.

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use tollgate_net::users::PasswordDigest;
use tollgate_net::{Live, Secrets};

use crate::error::RandomError;
use crate::problem::Problem;
use crate::roles::Caller;
use crate::users::Users;

const SCHEME: &[u8] = b"bearer ";

/// The tokens that the service accepts.
pub struct Tokens {
    /// They may do everything.
    pub admin: Option<Live<Secrets>>,
    /// They may read rules and clients, and send reports.
    pub rules: Option<Live<Secrets>>,
    /// Each may do what its role may.
    pub users: Option<Live<Users>>,
}

impl Tokens {
    /// The two tokens, and no named users.
    pub fn new(admin: Live<Secrets>, rules: Option<Live<Secrets>>) -> Tokens {
        Tokens {
            admin: Some(admin),
            rules,
            users: None,
        }
    }

    /// Generates a token of 128 random bits.
    pub fn generate() -> Result<String, RandomError> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(RandomError)?;
        Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
    }

    pub(crate) fn identify(&self, headers: &HeaderMap) -> Result<Caller, Problem> {
        let Some(token) = bearer_token(headers) else {
            let detail = "send a token as Authorization: Bearer";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, detail));
        };
        let caller = self.find(PasswordDigest::of(token.trim_ascii()));
        caller.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "the token is wrong"))
    }

    /// The two tokens come first, so that no entry in the users file changes what they may do.
    fn find(&self, token: PasswordDigest) -> Option<Caller> {
        if is_listed(token, self.admin.as_ref()) {
            return Some(Caller::admin_token());
        }
        if is_listed(token, self.rules.as_ref()) {
            return Some(Caller::rules_token());
        }
        self.users.as_ref()?.current().find(token)
    }
}

fn is_listed(token: PasswordDigest, tokens: Option<&Live<Secrets>>) -> bool {
    let Some(tokens) = tokens else {
        return false;
    };
    let mut accepted = Vec::new();
    for listed in tokens.current().iter() {
        accepted.push(PasswordDigest::of(listed.trim_ascii()));
    }
    token.is_among(&accepted)
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let credentials = headers.get(AUTHORIZATION)?.as_bytes();
    let (scheme, token) = credentials.split_at_checked(SCHEME.len())?;
    if !scheme.eq_ignore_ascii_case(SCHEME) {
        return None;
    }
    Some(token)
}
