//! The claims of a request's bearer token.

use std::borrow::Cow;
use std::sync::Arc;

use http::header::AUTHORIZATION;

use crate::claims::Claims;
use crate::request::RequestInfo;
use crate::ruleset::RuleSet;
use crate::values::Values;

/// The claims of the first and the last `Authorization` header. A token that fails has none.
#[derive(Default)]
pub(crate) struct BearerClaims {
    first: Option<Arc<Claims>>,
    last: Option<Arc<Claims>>,
    has_two_tokens: bool,
}

impl BearerClaims {
    pub(crate) fn verify(rules: &RuleSet, request: &RequestInfo) -> BearerClaims {
        let Some(tokens) = Values::of_header(request, &AUTHORIZATION) else {
            return BearerClaims::default();
        };
        let now = request.now();
        let claims_of = |token: &[u8]| rules.verify_token(token, now)?.ok();
        BearerClaims {
            first: claims_of(&tokens.first),
            last: tokens.last.as_deref().and_then(claims_of),
            has_two_tokens: tokens.last.is_some(),
        }
    }

    /// A token that lacks the claim gives an empty value, which counts as missing.
    pub(crate) fn values(&self, name: &str) -> Values<'static> {
        let value_in = |claims: &Option<Arc<Claims>>| {
            let value = claims.as_ref().and_then(|claims| claims.get(name));
            Cow::Owned(value.unwrap_or_default().into())
        };
        Values {
            first: value_in(&self.first),
            last: self.has_two_tokens.then(|| value_in(&self.last)),
        }
    }
}
