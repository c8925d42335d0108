//! The path of a proxied request: admit it, forward it, and pass the response back.

use std::convert::Infallible;
use std::sync::Arc;

use futures_util::FutureExt;
use http::{Request, Response};
use hyper::body::Incoming;
use tollgate_engine::{Engine, Refusal, WatchedBody};
use tollgate_net::http_server::HttpConnection;
use tollgate_rules::{RequestInfo, RuleSet};

use crate::request_body::RequestBody;
use crate::upstream::{Body, Upstream};
use crate::{headers, upgrade};

pub(crate) async fn answer(
    engine: &Engine,
    rules: Arc<RuleSet>,
    upstream: &Upstream,
    request: Request<Incoming>,
    connection: HttpConnection,
) -> Result<Response<WatchedBody<Body>>, Refusal> {
    let (mut head, body) = request.into_parts();
    let body = RequestBody::streamed(body);
    let peer = connection.peer.ip();
    // The headers that `Connection` names go first, so that no rule counts by one that the backend
    // never sees.
    headers::remove_nominated(&mut head.headers);
    let info = RequestInfo {
        peer: Some(peer),
        ..RequestInfo::new(&head.method, &head.uri, &head.headers)
    };
    let verdict = engine.admit_request(&rules, info).await?;
    // The backend may take long, and rules that have been replaced can be large.
    drop(rules);
    verdict.prepare_request(&mut head.headers);

    let caller_upgrade = upgrade::take_from_request(&mut head);
    let request = Request::from_parts(head, body);
    let may_upgrade = caller_upgrade.is_some();
    let send = || {
        upstream
            .send(request, peer, may_upgrade)
            .map(Ok::<_, Infallible>)
    };
    let Ok(mut response) = verdict.forward(send).await;
    if let Some(caller_upgrade) = caller_upgrade {
        upgrade::tunnel_if_accepted(caller_upgrade, &mut response, connection);
    }
    Ok(response)
}
