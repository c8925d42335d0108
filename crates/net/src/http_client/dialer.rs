//! Opens connections to one HTTP server, for a client that keeps its own pool.

use std::io;
use std::sync::Arc;

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tower_service::Service;

use crate::{Stream, TlsError, tls};

const ALPN_HTTP2: &[u8] = b"h2";

/// The version of HTTP that a server is spoken to in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    /// HTTP/1.1.
    Http1,
    /// HTTP/2: by ALPN with TLS, and by prior knowledge without.
    Http2,
}

/// Opens connections to one server.
pub struct HttpDialer {
    url: Uri,
    protocol: Protocol,
    tcp: HttpConnector,
    tls: Option<TlsConnector>,
}

impl HttpDialer {
    /// If the URL is `https`, the system's certificates are trusted.
    pub fn new(url: Uri, protocol: Protocol) -> Result<HttpDialer, TlsError> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let mut tls = None;
        if url.scheme_str() == Some("https") {
            let mut config = tls::client_config(None, None)?;
            if protocol == Protocol::Http2 {
                config.alpn_protocols = vec![ALPN_HTTP2.to_vec()];
            }
            tls = Some(Arc::new(config).into());
        }
        Ok(HttpDialer {
            url,
            protocol,
            tcp,
            tls,
        })
    }

    /// The version that its connections speak.
    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    /// Resolves the host anew, and connects. It has no timeout.
    pub async fn dial(&self) -> io::Result<Box<dyn Stream>> {
        let connected = self.tcp.clone().call(self.url.clone()).await;
        let stream = connected.map_err(io::Error::other)?.into_inner();
        crate::listen::limit_unsent_bytes(&stream);
        match &self.tls {
            Some(tls) => self.start_tls(tls, stream).await,
            None => Ok(Box::new(stream)),
        }
    }

    async fn start_tls(&self, tls: &TlsConnector, tcp: TcpStream) -> io::Result<Box<dyn Stream>> {
        let host = self.url.host().unwrap_or_default().trim_matches(['[', ']']);
        let name = host.to_owned().try_into().map_err(io::Error::other)?;
        let stream = tls.connect(name, tcp).await?;
        let (_, session) = stream.get_ref();
        if self.protocol == Protocol::Http2 && session.alpn_protocol() != Some(ALPN_HTTP2) {
            return Err(io::Error::other("it does not offer HTTP/2"));
        }
        Ok(Box::new(stream))
    }
}
