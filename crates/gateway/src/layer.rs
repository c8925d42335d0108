//! The tower layer.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::ConnectInfo;
use http::Extensions;
use tollgate_client::Limiter;
use tollgate_engine::Engine;
use tower_layer::Layer;

use crate::service::Admission;
use crate::{RateLimit, Rules};

/// The most requests that go on after their callers have hung up, because a rule needs the response.
const MAX_ABANDONED: usize = 10_000;

/// Limits the requests to a service, and adds the rate limit headers to its responses.
///
/// A denied request gets 429, or `RESOURCE_EXHAUSTED` if it is gRPC. The rules' `on_failure` takes the
/// place of the limiter's own policy. See the [crate's example](crate).
///
/// If a rule has `cost_header` or `refund_on_status`, it needs the response even when the caller has
/// hung up, or an outer timeout has fired. The inner service's future then goes on in a task of its
/// own, without the first task's locals, for up to 10 minutes.
#[derive(Clone, Debug)]
pub struct RateLimitLayer {
    admission: Admission,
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
        let engine =
            Engine::new(&limiter, MAX_ABANDONED).with_traffic_counter(rules.traffic_counter());
        let admission = Admission {
            engine: Arc::new(engine),
            rules,
            find_peer: usual_peer,
        };
        RateLimitLayer { admission }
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
    pub fn peer_address(mut self, peer: fn(&Extensions) -> Option<IpAddr>) -> RateLimitLayer {
        self.admission.find_peer = peer;
        self
    }
}

impl<S> Layer<S> for RateLimitLayer {
    type Service = RateLimit<S>;

    fn layer(&self, inner: S) -> RateLimit<S> {
        RateLimit::new(self.admission.clone(), inner)
    }
}

fn usual_peer(extensions: &Extensions) -> Option<IpAddr> {
    match extensions.get::<ConnectInfo<SocketAddr>>() {
        Some(ConnectInfo(address)) => Some(address.ip()),
        None => extensions.get::<SocketAddr>().map(SocketAddr::ip),
    }
}
