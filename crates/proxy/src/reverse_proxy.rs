//! The path of a proxied request: admit it, forward it, and pass the response back.

use std::sync::Arc;

use bytes::Bytes;
use http::header::HOST;
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode, Version};
use http_body_util::{Either, Full};
use tollgate_engine::{Engine, Refusal, WatchedBody, problem};
use tollgate_net::http_server::{CallerBody, HttpConnection, RawTarget};
use tollgate_rules::{RequestInfo, RuleSet};

use crate::request_body::RequestBody;
use crate::upstream::{Body, Hop, Upstream};
use crate::{headers, upgrade};

pub(crate) async fn answer(
    engine: &Engine,
    rules: Arc<RuleSet>,
    upstream: &Upstream,
    mut head: Box<Parts>,
    body: CallerBody,
    connection: HttpConnection,
) -> Result<Response<WatchedBody<Body>>, Refusal> {
    // The headers that `Connection` names go first, so that no rule counts by one that the backend
    // never sees.
    headers::remove_nominated(&mut head.headers);
    if let Some(fault) = fault_in(&head) {
        return Ok(problem(StatusCode::BAD_REQUEST, fault).map(own_body));
    }
    let mut info = RequestInfo {
        peer: Some(connection.peer.address.ip()),
        ..RequestInfo::new(&head.method, &head.uri, &head.headers)
    };
    if let Some(RawTarget(target)) = head.extensions.get() {
        info.target = target;
    }
    let body = match RequestBody::read(body, rules.body_limit(&info)).await {
        Ok(body) => body,
        Err(error) => return Ok(error.to_response().map(own_body)),
    };
    info.body = Some(body.bytes());
    let is_trusted = rules.trusts_peer(&info);
    let set_held = |is_held| connection.set_held(is_held);
    let verdict = engine.admit_request_with(&rules, info, set_held).await?;
    // The backend may take long, and rules that have been replaced can be large.
    drop(rules);
    verdict.prepare_request(&mut head.headers);

    let caller_upgrade = upgrade::take_from_request(&mut head);
    let hop = Hop {
        peer: &connection.peer,
        is_trusted,
        may_upgrade: caller_upgrade.is_some(),
    };
    let send = || upstream.send(head, body, hop);
    let Ok(mut response) = verdict.forward(send).await;
    if let Some(caller_upgrade) = caller_upgrade {
        upgrade::tunnel_if_accepted(caller_upgrade, &mut response, connection);
    }
    Ok(response)
}

/// The body of one of the gateway's own answers.
pub(crate) fn own_body(body: Full<Bytes>) -> WatchedBody<Body> {
    WatchedBody::new(Either::Right(body), None)
}

/// Why a request cannot be passed on, if it cannot.
fn fault_in(head: &Parts) -> Option<&'static str> {
    if head.method == Method::CONNECT || head.uri.path_and_query().is_none() {
        return Some("the request's target must be a path");
    }
    let mut hosts = head.headers.get_all(HOST).iter();
    match (hosts.next(), hosts.next()) {
        (None, _) if head.version == Version::HTTP_10 => None,
        (None, _) => Some("the request has no Host header"),
        (Some(_), Some(_)) => Some("the request has more than one Host header"),
        (Some(host), None) if !is_host(host) => Some("the request's Host header is not a host"),
        (Some(_), None) => None,
    }
}

fn is_host(value: &HeaderValue) -> bool {
    let is_forbidden = |byte: &u8| matches!(byte, b' ' | b'\t' | b'/' | b'\\' | b'?' | b'#' | b'@');
    !value.as_bytes().iter().any(is_forbidden)
}
