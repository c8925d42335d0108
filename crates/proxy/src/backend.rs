//! Calls the backend over pooled connections, with a timeout and one retry.

mod attempt;
mod body;
mod http1;
mod http2;
mod lease;
mod socket;
mod upload;

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::request::Parts;
use http::{Request, Response, Uri};
use tokio::time::{sleep, timeout};
use tollgate_net::http_client::{HttpDialer, Protocol};

pub(crate) use self::attempt::CallError;
use self::attempt::{Failure, IDLE_TIMEOUT, Reach, Reuse};
pub(crate) use self::body::BackendBody;
use self::lease::Lease;
use self::upload::{OutgoingBody, Upload};
use crate::request_body::RequestBody;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Backend {
    pub(crate) origin: Uri,
    pool: Pool,
    timeout: Duration,
}

enum Pool {
    Http1(Arc<http1::Pool>),
    Http2(http2::Pool),
}

impl Backend {
    pub(crate) fn new(origin: Uri, dialer: HttpDialer, timeout: Duration) -> Arc<Backend> {
        let pool = match dialer.protocol() {
            Protocol::Http1 => Pool::Http1(Arc::new(http1::Pool::new(dialer))),
            Protocol::Http2 => Pool::Http2(http2::Pool::new(dialer)),
        };
        let backend = Arc::new(Backend {
            origin,
            pool,
            timeout,
        });
        tokio::spawn(close_idle_connections(Arc::downgrade(&backend)));
        backend
    }

    /// With `upload_may_outlast`, the request's body goes on after the response has ended.
    pub(crate) async fn call(
        &self,
        head: Box<Parts>,
        body: RequestBody,
        upload_may_outlast: bool,
    ) -> Result<Response<BackendBody>, CallError> {
        // An HTTP/2 backend can say of any request that it has not looked at it.
        let may_repeat = head.method.is_idempotent() || matches!(self.pool, Pool::Http2(_));
        let (mut request, upload) = Upload::start(*head, body, may_repeat);
        let mut reuse = Reuse::Allowed;
        loop {
            let mut lease = match self.pooled_lease(reuse) {
                Some(lease) => lease,
                // Boxed, so that the future of every request is not as large as a TLS handshake's.
                None => Box::pin(self.connect()).await?,
            };
            let is_reused = lease.is_reused();
            let copy = (may_repeat && reuse == Reuse::Allowed).then(|| copy_head(&request));
            let Failure { error, reach } = match lease.send(request, &upload, self.timeout).await {
                Ok(response) => {
                    upload.answered(response.status());
                    return Ok(response
                        .map(|body| BackendBody::new(body, lease, upload, upload_may_outlast)));
                }
                Err(_) if upload.has_caller_failed() => return Err(CallError::CallerBody),
                Err(failure) => failure,
            };
            let again = match reach {
                Reach::Unsent(request) if is_reused => Some(request),
                Reach::Refused => copy.and_then(|head| upload.repeat(head)),
                Reach::Unanswered if is_reused => copy
                    .filter(|head| head.method().is_idempotent())
                    .and_then(|head| upload.repeat(head)),
                Reach::Unsent(_) | Reach::Unanswered | Reach::Unknown => None,
            };
            request = again.ok_or(error)?;
            reuse = Reuse::Forbidden;
        }
    }

    fn pooled_lease(&self, reuse: Reuse) -> Option<Lease> {
        match (&self.pool, reuse) {
            (Pool::Http1(pool), Reuse::Allowed) => pool.take_idle().map(Lease::Http1),
            (Pool::Http2(pool), Reuse::Allowed) => pool.share().map(Lease::Http2),
            (_, Reuse::Forbidden) => None,
        }
    }

    async fn connect(&self) -> Result<Lease, CallError> {
        let connect = async {
            match &self.pool {
                Pool::Http1(pool) => pool.connect().await.map(Lease::Http1),
                Pool::Http2(pool) => pool.connect().await.map(Lease::Http2),
            }
        };
        match timeout(CONNECT_TIMEOUT.min(self.timeout), connect).await {
            Ok(lease) => lease,
            Err(_) if self.timeout <= CONNECT_TIMEOUT => Err(CallError::Timeout),
            Err(_) => Err(CallError::Connect(io::ErrorKind::TimedOut.into())),
        }
    }
}

async fn close_idle_connections(backend: Weak<Backend>) {
    loop {
        sleep(IDLE_TIMEOUT).await;
        let Some(backend) = backend.upgrade() else {
            return;
        };
        match &backend.pool {
            Pool::Http1(pool) => pool.close_idle(),
            Pool::Http2(pool) => pool.close_idle(),
        }
    }
}

fn copy_head(request: &Request<OutgoingBody>) -> Request<()> {
    let mut copy = Request::new(());
    *copy.method_mut() = request.method().clone();
    *copy.uri_mut() = request.uri().clone();
    *copy.version_mut() = request.version();
    *copy.headers_mut() = request.headers().clone();
    *copy.extensions_mut() = request.extensions().clone();
    copy
}
