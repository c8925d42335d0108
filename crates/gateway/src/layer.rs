//! The tower layer.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::extract::ConnectInfo;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Extensions, Request, Response, StatusCode};
use http_body_util::{Either, Full};
use tollgate_client::Limiter;
use tollgate_rules::RequestInfo;
use tower_layer::Layer;
use tower_service::Service;

use crate::gate::Gate;
use crate::{ResponseBody, Rules};

/// Limits the requests to a service, and adds the rate limit headers to its responses.
///
/// A denied request gets 429, or `RESOURCE_EXHAUSTED` if it is gRPC. The rules' `on_failure` takes the
/// place of the limiter's own policy. See the [crate's example](crate).
#[derive(Clone)]
pub struct RateLimitLayer {
    pub(crate) gate: Arc<Gate>,
    peer: fn(&Extensions) -> Option<IpAddr>,
    /// What the gateway command answers a denial with. It speaks no gRPC.
    pub(crate) deny_status: Option<StatusCode>,
}

fn usual_peer(extensions: &Extensions) -> Option<IpAddr> {
    let connect_info = extensions
        .get::<ConnectInfo<SocketAddr>>()
        .map(|info| &info.0);
    connect_info
        .or_else(|| extensions.get())
        .map(SocketAddr::ip)
}

impl RateLimitLayer {
    /// Applies `rules`, and counts with `limiter`.
    ///
    /// If a rule has `sync`, keep a clone of the limiter, and call [`Limiter::flush`] before the program ends.
    ///
    /// ```
    /// # use tollgate_gateway::{Limiter, RateLimitLayer, Rules};
    /// let rules = Rules::parse("rules = [{ name = 'api', limits = ['100/min'] }]")?;
    /// let layer = RateLimitLayer::new(rules, Limiter::in_process());
    /// # Ok::<(), tollgate_gateway::RulesError>(())
    /// ```
    pub fn new(rules: Rules, limiter: Limiter) -> RateLimitLayer {
        RateLimitLayer {
            gate: Gate::new(rules, limiter).into(),
            peer: usual_peer,
            deny_status: None,
        }
    }

    /// Says where to find a request's peer address, if it is neither in axum's `ConnectInfo<SocketAddr>`
    /// nor in a `SocketAddr` extension.
    ///
    /// ```
    /// # use tollgate_gateway::{Limiter, RateLimitLayer, Rules};
    /// # #[derive(Clone)] struct TcpConnectInfo { remote_addr: Option<std::net::SocketAddr> }
    /// # let layer = RateLimitLayer::new(Rules::parse("rules = []").unwrap(), Limiter::in_process());
    /// // For tonic:
    /// let layer = layer.peer_address(|extensions| Some(extensions.get::<TcpConnectInfo>()?.remote_addr?.ip()));
    /// ```
    #[must_use]
    pub fn peer_address(self, peer: fn(&Extensions) -> Option<IpAddr>) -> RateLimitLayer {
        RateLimitLayer { peer, ..self }
    }

    /// Decides a request, and passes it to `next` if it may go ahead.
    pub(crate) async fn run<B, R, E, F: Future<Output = Result<Response<R>, E>>>(
        &self,
        request: Request<B>,
        next: impl FnOnce(Request<B>) -> F,
    ) -> Result<Response<Either<R, Full<Bytes>>>, E> {
        let (head, body) = request.into_parts();
        // A nested axum router sees only the rest of the path.
        let uri = head
            .extensions
            .get::<axum::extract::OriginalUri>()
            .map_or(&head.uri, |original| &original.0);
        let facts = RequestInfo {
            method: head.method.as_str().as_bytes(),
            authority: uri.host().map(str::as_bytes),
            target: uri
                .path_and_query()
                .map_or(&[], |target| target.as_str().as_bytes()),
            headers: &head.headers,
            peer: (self.peer)(&head.extensions),
            caller: head.extensions.get(),
            is_check: false,
        };
        let is_grpc = head
            .headers
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
        let verdict = self.gate.check(&self.gate.rules.current(), facts).await;
        let pass = match verdict {
            Ok(pass) => pass,
            Err(refusal) if is_grpc && self.deny_status.is_none() => {
                return Ok(refusal.into_grpc_response().map(Either::Right));
            }
            Err(refusal) => return Ok(refusal.into_response(self.deny_status).map(Either::Right)),
        };
        let standing = pass.standing();
        let (mut head, body) = next(Request::from_parts(head, body)).await?.into_parts();
        // Before the response goes, so that the caller's next request meets the corrected count.
        pass.settle(&self.gate.limiter, head.status, &head.headers)
            .await;
        standing.inspect(|standing| standing.write(&mut head.headers));
        Ok(Response::from_parts(head, Either::Left(body)))
    }
}

impl fmt::Debug for RateLimitLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimitLayer")
            .field("rules", &self.gate.rules)
            .finish_non_exhaustive()
    }
}

impl<S> Layer<S> for RateLimitLayer {
    type Service = RateLimit<S>;

    fn layer(&self, inner: S) -> RateLimit<S> {
        RateLimit {
            layer: self.clone(),
            inner,
        }
    }
}

/// A service behind a [`RateLimitLayer`].
///
/// ```
/// # use {tollgate_gateway::{Limiter, RateLimit, RateLimitLayer, Rules}, tower_layer::Layer};
/// # let layer = RateLimitLayer::new(Rules::parse("rules = []").unwrap(), Limiter::in_process());
/// let service: RateLimit<axum::Router> = layer.layer(axum::Router::new());
/// ```
#[derive(Clone, Debug)]
pub struct RateLimit<S> {
    layer: RateLimitLayer,
    inner: S,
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
        let RateLimit { layer, mut inner } = std::mem::replace(self, clone);
        Box::pin(async move {
            let response = layer
                .run(request, move |request| inner.call(request))
                .await?;
            Ok(response.map(|either| ResponseBody { either }))
        })
    }
}
