//! The last step of every HTTP front end: the response, in the form that its caller can read.

use http::{HeaderMap, Response, StatusCode};
use tollgate_rules::{CorsAccess, RuleSet};

use crate::refusal::{OwnError, Refusal};
use crate::{cors, grpc};

/// Answers one request. It keeps nothing of the request or the rules, so it can outlive both.
///
/// A front end gives its caller the result of [`refuse`](Responder::refuse), or else of
/// [`finish`](Responder::finish).
#[derive(Clone, Debug)]
pub struct Responder {
    /// `None` if the rules have no `cors`.
    cors: Option<CorsAccess>,
    is_grpc: bool,
    deny_status: StatusCode,
}

impl Responder {
    /// For a request with these headers.
    pub fn new(rules: &RuleSet, request_headers: &HeaderMap) -> Responder {
        Responder {
            is_grpc: grpc::is_grpc(request_headers),
            ..Responder::without_grpc(rules, request_headers)
        }
    }

    /// For a caller that would take the 200 of gRPC's form for a success, such as another proxy.
    pub fn without_grpc(rules: &RuleSet, request_headers: &HeaderMap) -> Responder {
        Responder {
            cors: rules.cors_access(request_headers),
            is_grpc: false,
            deny_status: StatusCode::TOO_MANY_REQUESTS,
        }
    }

    /// Gives denials this status in place of 429.
    #[must_use]
    pub fn with_deny_status(mut self, deny_status: StatusCode) -> Responder {
        self.deny_status = deny_status;
        self
    }

    /// The whole response to a request that does not go ahead.
    pub fn refuse<B: From<String>>(&self, refusal: &Refusal) -> Response<B> {
        let (mut head, mut body) = refusal.to_response::<String>(self.deny_status).into_parts();
        if self.is_grpc {
            grpc::rewrite_refusal(&mut head, refusal);
            body.clear();
        }
        if let Some(access) = &self.cors {
            cors::allow(&mut head.headers, access);
        }
        Response::from_parts(head, B::from(body))
    }

    /// Completes any other response: the backend's, or the front end's own [`problem`](crate::problem).
    ///
    /// Call it after the verdict has seen the response, since a gRPC caller's 502 becomes a 200 with
    /// an `empty_body`.
    pub fn finish<B>(&self, response: Response<B>, empty_body: impl FnOnce() -> B) -> Response<B> {
        let (mut head, mut body) = response.into_parts();
        let own_error = head.extensions.remove::<OwnError>();
        if self.is_grpc
            && let Some(error) = &own_error
        {
            grpc::rewrite_error(&mut head, &error.detail);
            body = empty_body();
        }
        if let Some(access) = &self.cors {
            if own_error.is_some() {
                cors::allow(&mut head.headers, access);
            } else {
                cors::expose_limits(&mut head.headers, access);
            }
        }
        Response::from_parts(head, body)
    }
}
