//! The tower service that the layer puts in front of another.

use std::net::IpAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, mem};

use axum::extract::OriginalUri;
use bytes::Bytes;
use http::request::Parts;
use http::{Extensions, Request, Response};
use http_body_util::Full;
use tollgate_engine::{Engine, Refusal, Responder};
use tollgate_net::LogThrottle;
use tollgate_rules::{PlanError, RequestInfo};
use tower_service::Service;

use crate::{ResponseBody, Rules, request_body};

/// A service behind a [`RateLimitLayer`](crate::RateLimitLayer).
///
/// ```
/// # use {tollgate_gateway::{Limiter, RateLimit, RateLimitLayer, Rules}, tower_layer::Layer};
/// # let layer = RateLimitLayer::new(Rules::parse("rules = []").unwrap(), Limiter::in_process());
/// let service: RateLimit<axum::Router> = layer.layer(axum::Router::new());
/// ```
#[derive(Clone, Debug)]
pub struct RateLimit<S> {
    admission: Admission,
    inner: S,
}

impl<S> RateLimit<S> {
    pub(crate) fn new(admission: Admission, inner: S) -> RateLimit<S> {
        RateLimit { admission, inner }
    }
}

impl<S, B, R> Service<Request<B>> for RateLimit<S>
where
    S: Service<Request<B>, Response = Response<R>, Future: Send> + Clone + Send + 'static,
    B: Send + 'static,
    R: Send,
{
    type Response = Response<ResponseBody<R>>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, S::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        // The service that was found ready is the one to call, so it is the clone that stays.
        let clone = self.clone();
        let mut ready = mem::replace(self, clone);
        Box::pin(async move {
            let (mut head, mut body) = request.into_parts();
            let rules = ready.admission.rules.live.current();
            let responder = Responder::new(&rules, &head.headers);
            let empty_body = || ResponseBody::of_refusal(Full::default());
            let info = ready.admission.describe(&head);
            let mut body_bytes = None;
            if let Some(limit) = rules.body_limit(&info) {
                // The box keeps this future small for the requests that need no body.
                match Box::pin(request_body::read(body, limit)).await {
                    Ok((same_body, bytes)) => {
                        body = same_body;
                        body_bytes = Some(bytes);
                    }
                    Err(response) => {
                        let response = response.map(ResponseBody::of_refusal);
                        return Ok(responder.finish(response, empty_body));
                    }
                }
            }
            let info = RequestInfo {
                body: body_bytes.as_deref(),
                ..info
            };
            let verdict = match ready.admission.engine.admit_request(&rules, info).await {
                Ok(verdict) => verdict,
                Err(refusal) => {
                    return Ok(refuse(&responder, &refusal).map(ResponseBody::of_refusal));
                }
            };
            // The inner service may take long, and both of these can be large.
            drop(rules);
            drop(body_bytes);
            verdict.prepare_request(&mut head.headers);
            let call = move || ready.inner.call(Request::from_parts(head, body));
            let response = verdict.forward(call).await?;
            Ok(responder.finish(response.map(ResponseBody::of_service), empty_body))
        })
    }
}

/// What a layer and its services share.
#[derive(Clone)]
pub(crate) struct Admission {
    pub(crate) engine: Arc<Engine>,
    pub(crate) rules: Rules,
    pub(crate) find_peer: fn(&Extensions) -> Option<IpAddr>,
}

impl Admission {
    fn describe<'a>(&self, head: &'a Parts) -> RequestInfo<'a> {
        // A nested axum router sees only the rest of the path.
        let uri = match head.extensions.get::<OriginalUri>() {
            Some(OriginalUri(original)) => original,
            None => &head.uri,
        };
        RequestInfo {
            peer: (self.find_peer)(&head.extensions),
            caller: head.extensions.get(),
            ..RequestInfo::new(&head.method, uri, &head.headers)
        }
    }
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rules.fmt(f)
    }
}

fn refuse(responder: &Responder, refusal: &Refusal) -> Response<Full<Bytes>> {
    static LOG: LogThrottle = LogThrottle::new();
    if let Refusal::Undecidable(cause @ PlanError::UnknownAddress) = refusal {
        LOG.error(format_args!(
            "{cause}: serve with ConnectInfo<SocketAddr>, or set peer_address"
        ));
    }
    responder.refuse(refusal)
}
