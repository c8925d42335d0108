//! The HTTP servers of the `tollgate gateway` command.

mod forward_auth;
mod listen;
pub(crate) mod outgoing;
mod proxy;

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use tokio::net::TcpListener;

use self::listen::Seat;
pub use self::listen::serve_router;
pub use self::proxy::Upstream;
pub use crate::reload::{load as load_rules, watch as watch_rules};
use crate::{Limiter, RateLimitLayer, Rules};

type Body = Either<Either<Incoming, Full<Bytes>>, Full<Bytes>>;

/// A reverse proxy if it has an upstream, and otherwise a forward-auth server.
pub struct Gateway {
    layer: RateLimitLayer,
    upstream: Option<Upstream>,
}

impl Gateway {
    /// A gateway that answers denials with `deny_status`.
    pub fn new(
        rules: Rules,
        limiter: Limiter,
        upstream: Option<Upstream>,
        deny_status: StatusCode,
    ) -> Gateway {
        let mut layer = RateLimitLayer::new(rules, limiter);
        layer.deny_status = Some(deny_status);
        Gateway { layer, upstream }
    }

    /// Serves up to `max_connections` at once until `stop`, and then lets requests under way finish.
    pub async fn serve(
        self,
        listener: TcpListener,
        max_connections: u32,
        stop: impl Future<Output = ()>,
    ) {
        let (limiter, gateway) = (self.layer.gate.limiter.clone(), Arc::new(self));
        let answer = move |request, seat: &Seat| {
            let answer = gateway.clone().answer(request, seat.clone());
            // A caller that hangs up must not escape the true cost, which comes with the response.
            let must_finish = gateway.layer.gate.rules.0.read(|rules| {
                rules
                    .check_usable(crate::reload::visibility(false))
                    .is_err()
            });
            async move {
                if must_finish {
                    tokio::spawn(answer).await
                } else {
                    Ok(answer.await)
                }
            }
        };
        listen::serve(answer, listener, max_connections, stop).await;
        limiter.flush().await;
    }

    async fn answer(self: Arc<Self>, mut request: Request<Incoming>, seat: Seat) -> Response<Body> {
        let Some(upstream) = &self.upstream else {
            return forward_auth::answer(&self.layer, &request.into_parts().0, seat.peer.ip())
                .await
                .map(Either::Right);
        };
        // First, so that the rules count by no header that the backend will not see.
        proxy::drop_nominated(request.headers_mut());
        request.extensions_mut().insert(seat.peer);
        let forward = async |request| Ok::<_, Infallible>(upstream.forward(request, &seat).await);
        let Ok(response) = self.layer.run(request, forward).await;
        response
    }
}
