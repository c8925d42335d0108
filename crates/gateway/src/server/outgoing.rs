//! What calls to a backend and to the rules service share.

use std::error::Error;
use std::time::Duration;

use http::Uri;
use hyper::body::Body;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Below the 5 s after which Node.js and Apache close an idle connection, so that none is reused as it closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

pub(crate) type Client<B> = hyper_util::client::legacy::Client<HttpsConnector<HttpConnector>, B>;

/// An `http` or `https` URL with no password and no query.
pub(crate) fn plain_url(text: &str) -> Option<Uri> {
    text.trim().parse().ok().filter(|uri: &Uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri
                .authority()
                .is_some_and(|authority| !authority.as_str().contains('@'))
            && uri.query().is_none()
    })
}

pub(crate) fn client_for<B: Body<Data: Send> + Send>(url: &Uri) -> Result<Client<B>, String> {
    let tls = tollgate_protocol::tls::trusting(None, url.scheme_str() == Some("https"))?
        .with_no_client_auth();
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1()
        .wrap_connector(connector);
    let mut client = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    client
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT);
    Ok(client
        .http1_preserve_header_case(true)
        .http1_title_case_headers(true)
        .build(connector))
}

/// The error at the bottom, which is the one that says what happened.
pub(crate) fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    error.source().map_or(error, root_cause)
}
