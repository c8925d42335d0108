//! An HTTP/1.1 client, for the rules service and etcd, and connections to a backend.

mod dialer;

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use http::Uri;
use hyper::body::Body;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};

pub use self::dialer::{HttpDialer, Protocol};
use crate::reload::watch_files;
use crate::tls::{self, ClientConfig};
use crate::{Live, TlsError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Node.js and Apache close an idle connection after 5 s, and one must not be reused as it closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const KEEPALIVE_IDLE: Duration = Duration::from_secs(5);
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(1);

/// A client that keeps a pool of connections, and sends bodies of type `B`.
pub type HttpClient<B> = Client<HttpsConnector<HttpConnector>, B>;

/// Whether quiet connections are probed with TCP keepalive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keepalive {
    /// A quiet connection lasts as long as both ends do.
    Off,
    /// A dead connection is noticed within seconds. It is for streams with no heartbeat.
    On,
}

/// A client for `http` and `https` URLs.
pub fn new<B>(tls: ClientConfig, keepalive: Keepalive) -> HttpClient<B>
where
    B: Body<Data: Send> + Send,
{
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    if keepalive == Keepalive::On {
        tcp.set_keepalive(Some(KEEPALIVE_IDLE));
        tcp.set_keepalive_interval(Some(KEEPALIVE_INTERVAL));
    }
    let connector = HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1()
        .wrap_connector(tcp);
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .http1_title_case_headers(true)
        .build(connector)
}

/// A client for one server. If its URL is `https`, the system's certificates are trusted.
pub fn for_server<B>(url: &Uri) -> Result<HttpClient<B>, TlsError>
where
    B: Body<Data: Send> + Send,
{
    let tls = if url.scheme_str() == Some("https") {
        tls::client_config(None, None)?
    } else {
        tls::unused_client_config()
    };
    Ok(new(tls, Keepalive::Off))
}

/// A client that trusts only the PEM certificates in a file, which is kept current.
pub fn trusting<B>(ca_file: &Path) -> Result<Live<HttpClient<B>>, TlsError>
where
    B: Body<Data: Send> + Send + 'static,
{
    let file = ca_file.to_owned();
    watch_files(ca_file, &[], move || {
        Ok(new(tls::client_config(Some(&file), None)?, Keepalive::Off))
    })
}

/// Reads an `http` or `https` URL that has no password and no query.
pub fn parse_url(text: &str) -> Option<Uri> {
    let url: Uri = text.trim().parse().ok()?;
    let is_http = matches!(url.scheme_str(), Some("http" | "https"));
    let has_login = url.authority()?.as_str().contains('@');
    if !is_http || has_login || url.query().is_some() {
        return None;
    }
    Some(url)
}

/// The innermost error, which is the one that says what happened.
pub fn root_cause<'a>(mut error: &'a (dyn Error + 'static)) -> &'a dyn Error {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}
