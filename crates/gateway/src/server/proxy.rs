//! Forwards a request to the backend, streaming both ways.

use std::net::IpAddr;

use bytes::Bytes;
use http::header::{CONNECTION, HOST, UPGRADE};
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Uri, Version};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::listen::Seat;
use super::outgoing::{Client, client_for, plain_url, root_cause};
use crate::response::problem;
use crate::telemetry::Throttle;

const HOP_BY_HOP: [&str; 8] = [
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authenticate",
    "proxy-authorization",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// The backend.
pub struct Upstream {
    origin: Uri,
    client: Client<Incoming>,
}

impl Upstream {
    /// The backend at `http://host:port` or `https://host:port`.
    pub fn new(url: &str) -> Result<Upstream, String> {
        let origin = plain_url(url).filter(|url| url.path() == "/");
        let origin = origin.ok_or("--upstream must be like http://host:port, with no path")?;
        Ok(Upstream {
            client: client_for(&origin)?,
            origin,
        })
    }

    pub(super) async fn forward(
        &self,
        mut request: Request<Incoming>,
        seat: &Seat,
    ) -> Response<Either<Incoming, Full<Bytes>>> {
        static LOG: Throttle = Throttle::new();
        let mut uri = self.origin.clone().into_parts();
        uri.path_and_query = request
            .uri()
            .path_and_query()
            .cloned()
            .filter(|_| request.method() != Method::CONNECT);
        let Ok(uri) = Uri::from_parts(uri) else {
            return problem(
                StatusCode::BAD_REQUEST,
                "the request's target must be a path",
            )
            .map(Either::Right);
        };
        // A whole URL in the request line overrides the Host header.
        let named = request
            .uri()
            .authority()
            .and_then(|authority| authority.as_str().rsplit('@').next()?.try_into().ok());
        named
            .into_iter()
            .for_each(|host: HeaderValue| _ = request.headers_mut().insert(HOST, host));
        (*request.uri_mut(), *request.version_mut()) = (uri, Version::HTTP_11);
        let caller = request.extensions_mut().remove::<OnUpgrade>();
        // After an upgrade to HTTP/2, any number of requests would pass unseen.
        let tunnels = |protocols: &HeaderValue| {
            protocols
                .to_str()
                .is_ok_and(|text| !text.to_ascii_lowercase().contains("h2"))
        };
        let upgrades = request.headers().get_all(UPGRADE).iter().all(tunnels)
            && request.headers().contains_key(UPGRADE);
        let chunked = request
            .headers()
            .get(http::header::TRANSFER_ENCODING)
            .cloned();
        drop_hop_by_hop(request.headers_mut(), upgrades);
        // Without this, the chunked body of a GET would be dropped.
        request
            .headers_mut()
            .extend(chunked.map(|coding| (http::header::TRANSFER_ENCODING, coding)));
        add_forwarded_for(request.headers_mut(), seat.peer.ip());

        match self.client.request(request).await {
            Ok(mut response) => {
                let caller = caller
                    .filter(|_| upgrades && response.status() == StatusCode::SWITCHING_PROTOCOLS);
                drop_nominated(response.headers_mut());
                drop_hop_by_hop(response.headers_mut(), caller.is_some());
                *response.version_mut() = Version::HTTP_11;
                if let Some(caller) = caller {
                    tokio::spawn(tunnel(
                        caller,
                        hyper::upgrade::on(&mut response),
                        seat.clone(),
                    ));
                }
                response.map(Either::Left)
            }
            Err(error) => {
                LOG.error(format_args!(
                    "no response from {}: {}",
                    self.origin,
                    root_cause(&error)
                ));
                problem(StatusCode::BAD_GATEWAY, "the backend did not answer").map(Either::Right)
            }
        }
    }
}

/// Drops the headers that `Connection` names, other than those that [`drop_hop_by_hop`] deals with.
pub(super) fn drop_nominated(headers: &mut HeaderMap) {
    let options: Vec<_> = headers.get_all(CONNECTION).iter().cloned().collect();
    let named = options
        .iter()
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','))
        .map(str::trim);
    named
        .filter(|name| !HOP_BY_HOP.iter().any(|hop| hop.eq_ignore_ascii_case(name)))
        .for_each(|name| _ = headers.remove(name));
}

fn drop_hop_by_hop(headers: &mut HeaderMap, upgrades: bool) {
    let protocol = headers.get(UPGRADE).filter(|_| upgrades).cloned();
    HOP_BY_HOP
        .into_iter()
        .for_each(|name| _ = headers.remove(name));
    if let Some(protocol) = protocol {
        headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(UPGRADE, protocol);
    }
}

fn add_forwarded_for(headers: &mut HeaderMap, peer: IpAddr) {
    let peer = peer.to_canonical().to_string();
    let hops: Vec<_> = headers
        .get_all("x-forwarded-for")
        .iter()
        .map(HeaderValue::as_bytes)
        .chain([peer.as_bytes()])
        .collect();
    let hops = HeaderValue::from_bytes(&hops.join(&b", "[..])).expect("made of valid values");
    headers.insert("x-forwarded-for", hops);
}

async fn tunnel(caller: OnUpgrade, backend: OnUpgrade, _seat: Seat) {
    if let Ok((caller, backend)) = tokio::try_join!(caller, backend) {
        let _ =
            tokio::io::copy_bidirectional(&mut TokioIo::new(caller), &mut TokioIo::new(backend))
                .await;
    }
}
