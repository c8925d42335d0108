//! Serves a port, as a reverse proxy or a forward-auth server.

use std::convert::Infallible;
use std::sync::Arc;

use http::request::Parts;
use http::{Request, Response, StatusCode, Version};
use http_body_util::Full;
use tollgate_client::Limiter;
use tollgate_engine::source::Live;
use tollgate_engine::{DecisionLog, Engine, Responder, TrafficCounter, WatchedBody};
use tollgate_net::http_server::{CallerBody, HttpConnection, HttpServer};
use tollgate_rules::RuleSet;

use crate::reverse_proxy::own_body;
use crate::upstream::{Body, Upstream};
use crate::{CheckHeaders, forward_auth, reverse_proxy};

/// An abandoned request keeps its connection to the backend, and so a file descriptor.
const ABANDONED_PER_CONNECTION: f64 = 0.5;

/// The settings of `tollgate gateway`.
pub struct Gateway {
    /// The current rules.
    pub rules: Live<RuleSet>,
    /// The client of the store.
    pub limiter: Limiter,
    /// With a backend it is a reverse proxy, and without one a forward-auth server.
    pub upstream: Option<Upstream>,
    /// How a forward-auth check describes its request.
    pub check_headers: CheckHeaders,
    /// The status of a denial.
    pub deny_status: StatusCode,
    /// Where decisions are logged.
    pub decision_log: Option<DecisionLog>,
    /// What counts requests for the rules service.
    pub traffic_counter: Option<TrafficCounter>,
}

impl Gateway {
    /// How many file descriptors to set aside for each connection that is allowed.
    pub fn files_per_connection(&self) -> f64 {
        match self.upstream {
            Some(_) => 2.0 + ABANDONED_PER_CONNECTION,
            None => 2.0,
        }
    }

    /// Serves until `stop`, and then lets requests under way finish.
    pub fn serve(
        self,
        server: HttpServer,
        stop: impl Future<Output = ()>,
    ) -> impl Future<Output = ()> {
        let max_abandoned = (f64::from(server.max_connections) * ABANDONED_PER_CONNECTION) as usize;
        let running = Arc::new(Running {
            engine: Engine::new(&self.limiter, max_abandoned)
                .with_decision_log(self.decision_log.clone())
                .with_traffic_counter(self.traffic_counter.clone()),
            gateway: self,
        });
        let answer = {
            let running = running.clone();
            move |request: Request<CallerBody>, connection: &HttpConnection| {
                let (head, body) = request.into_parts();
                // Each async function that takes the head would otherwise copy it twice.
                let head = Box::new(head);
                running.clone().answer(head, body, connection.clone())
            }
        };
        async move {
            let deadline = server.serve(answer, stop).await;
            running.engine.shut_down(deadline).await;
        }
    }
}

struct Running {
    gateway: Gateway,
    engine: Engine,
}

impl Running {
    async fn answer(
        self: Arc<Running>,
        mut head: Box<Parts>,
        body: CallerBody,
        connection: HttpConnection,
    ) -> Result<Response<WatchedBody<Body>>, Infallible> {
        let engine = &self.engine;
        let rules = self.gateway.rules.current();
        // gRPC needs HTTP/2. An HTTP/1 caller could take its 200 for a success.
        let may_be_grpc = self.gateway.upstream.is_some() && head.version == Version::HTTP_2;
        let responder = if may_be_grpc {
            Responder::new(&rules, &head.headers)
        } else {
            Responder::without_grpc(&rules, &head.headers)
        };
        let responder = responder.with_deny_status(self.gateway.deny_status);
        let answer = match &self.gateway.upstream {
            Some(upstream) => {
                reverse_proxy::answer(engine, rules, upstream, head, body, connection).await
            }
            None => {
                let family = self.gateway.check_headers;
                let peer = connection.peer.address.ip();
                forward_auth::answer(engine, &rules, &responder, family, &mut head, peer)
                    .await
                    .map(|response| response.map(own_body))
            }
        };
        Ok(match answer {
            Ok(response) => responder.finish(response, || own_body(Full::default())),
            Err(refusal) => responder.refuse(&refusal).map(own_body),
        })
    }
}
