//! Sends a request to the backend, streaming both ways.

use std::net::IpAddr;

use bytes::Bytes;
use http::header::{HOST, TRANSFER_ENCODING};
use http::{HeaderValue, Method, Request, Response, StatusCode, Uri, Version};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use tollgate_engine::problem;
use tollgate_net::http_client::{self, HttpClient, parse_url, root_cause};
use tollgate_net::{LogThrottle, TlsError};

use crate::headers;
use crate::request_body::RequestBody;

/// The backend's body, or the gateway's own.
pub(crate) type Body = Either<Incoming, Full<Bytes>>;

/// Why a backend cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum UpstreamError {
    /// Its URL is faulty.
    #[error("--upstream must be like http://host:port, with no path")]
    Url,
    /// It needs TLS, which cannot be set up.
    #[error(transparent)]
    Tls(#[from] TlsError),
}

/// The backend.
pub struct Upstream {
    origin: Uri,
    client: HttpClient<RequestBody>,
}

impl Upstream {
    /// The backend at `http://host:port` or `https://host:port`.
    pub fn new(url: &str) -> Result<Upstream, UpstreamError> {
        let origin = parse_url(url).ok_or(UpstreamError::Url)?;
        if origin.path() != "/" {
            return Err(UpstreamError::Url);
        }
        let client = http_client::for_server(&origin)?;
        Ok(Upstream { origin, client })
    }

    /// The backend's response, or a 400 or a 502. The future may outlive the caller's connection.
    pub(crate) fn send(
        &self,
        request: Request<RequestBody>,
        peer: IpAddr,
        may_upgrade: bool,
    ) -> impl Future<Output = Response<Body>> + use<> {
        static LOG: LogThrottle = LogThrottle::new();
        let request = self.rewrite_request(request, peer, may_upgrade);
        let call = request.map(|request| self.client.request(request));
        let origin = self.origin.clone();
        async move {
            let Some(call) = call else {
                let detail = "the request's target must be a path";
                return problem(StatusCode::BAD_REQUEST, detail).map(Either::Right);
            };
            match call.await {
                Ok(response) => rewrite_response(response, may_upgrade).map(Either::Left),
                Err(error) => {
                    let cause = root_cause(&error);
                    LOG.error(format_args!("no response from {origin}: {cause}"));
                    let detail = "the backend did not answer";
                    problem(StatusCode::BAD_GATEWAY, detail).map(Either::Right)
                }
            }
        }
    }

    /// The request as the backend gets it. It is `None` if its target is not a path.
    fn rewrite_request(
        &self,
        request: Request<RequestBody>,
        peer: IpAddr,
        may_upgrade: bool,
    ) -> Option<Request<RequestBody>> {
        let (mut head, body) = request.into_parts();
        if head.method == Method::CONNECT {
            return None;
        }
        // A whole URL in the request line overrides the Host header.
        if let Some(host) = host_in(&head.uri) {
            head.headers.insert(HOST, host);
        }
        let mut uri = self.origin.clone().into_parts();
        uri.path_and_query = head.uri.path_and_query().cloned();
        head.uri = Uri::from_parts(uri).ok()?;
        head.version = Version::HTTP_11;

        let transfer_encoding = head.headers.get(TRANSFER_ENCODING).cloned();
        headers::remove_hop_by_hop(&mut head.headers, may_upgrade);
        // Without this, the chunked body of a GET would be dropped.
        if let Some(encoding) = transfer_encoding {
            head.headers.insert(TRANSFER_ENCODING, encoding);
        }
        headers::add_forwarded_for(&mut head.headers, peer);
        Some(Request::from_parts(head, body))
    }
}

/// The response as the caller gets it.
fn rewrite_response(mut response: Response<Incoming>, may_upgrade: bool) -> Response<Incoming> {
    let is_upgraded = may_upgrade && response.status() == StatusCode::SWITCHING_PROTOCOLS;
    headers::remove_nominated(response.headers_mut());
    headers::remove_hop_by_hop(response.headers_mut(), is_upgraded);
    *response.version_mut() = Version::HTTP_11;
    response
}

/// The host and the port in a URL, without any user name.
fn host_in(uri: &Uri) -> Option<HeaderValue> {
    let host = uri.authority()?.as_str().rsplit('@').next()?;
    HeaderValue::try_from(host).ok()
}
