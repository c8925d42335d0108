//! Connections that change protocol, such as WebSockets.

use http::header::UPGRADE;
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tollgate_engine::WatchedBody;
use tollgate_net::http_server::HttpConnection;

/// The caller's side of an upgrade, if it asks for one that may be passed on.
pub(crate) fn take_from_request(request: &mut Parts) -> Option<OnUpgrade> {
    let upgrade = request.extensions.remove::<OnUpgrade>()?;
    if !request
        .headers
        .get_all(UPGRADE)
        .iter()
        .all(may_be_tunnelled)
    {
        return None;
    }
    Some(upgrade)
}

/// Joins the caller to the backend, if that has switched protocols.
pub(crate) fn tunnel_if_accepted<B>(
    caller: OnUpgrade,
    response: &mut Response<WatchedBody<B>>,
    connection: HttpConnection,
) {
    if response.status() != StatusCode::SWITCHING_PROTOCOLS {
        return;
    }
    let watch = response.body_mut().take_watch();
    let backend = hyper::upgrade::on(response);
    tokio::spawn(async move {
        if let Ok((caller, backend)) = tokio::try_join!(caller, backend) {
            let mut caller = TokioIo::new(caller);
            let mut backend = TokioIo::new(backend);
            tokio::select! {
                _ = tokio::io::copy_bidirectional(&mut caller, &mut backend) => {}
                () = connection.until_cut() => {}
            }
        }
        // Until now, the tunnel has counted as a connection, and held its request's places.
        drop((connection, watch));
    });
}

/// After an upgrade to HTTP/2, any number of requests would pass unseen.
fn may_be_tunnelled(protocols: &HeaderValue) -> bool {
    protocols
        .to_str()
        .is_ok_and(|text| !text.to_ascii_lowercase().contains("h2"))
}
