//! Opens a TCP connection, with or without TLS.

use std::io;
use std::path::Path;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::TlsError;

/// A connection, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Opens connections. The default one uses no TLS.
#[derive(Clone, Default)]
pub struct Connector {
    #[cfg(feature = "tls")]
    tls: Option<tokio_rustls::TlsConnector>,
}

impl Connector {
    /// A connector that uses TLS.
    #[cfg(feature = "tls")]
    pub fn with_tls(config: rustls::ClientConfig) -> Connector {
        Connector {
            tls: Some(std::sync::Arc::new(config).into()),
        }
    }

    /// A connector that uses TLS, and trusts the PEM certificates in `ca_file`, or else the system's.
    #[cfg(feature = "tls")]
    pub fn trusting(ca_file: Option<&Path>) -> Result<Connector, TlsError> {
        let config = crate::tls::client_config(ca_file, None)?;
        Ok(Connector::with_tls(config))
    }

    /// Fails, since TLS is not compiled in.
    #[cfg(not(feature = "tls"))]
    pub fn trusting(_ca_file: Option<&Path>) -> Result<Connector, TlsError> {
        Err(TlsError::NotCompiled)
    }

    /// Resolves the host anew, and connects. A TLS handshake that is refused gives
    /// [`io::ErrorKind::InvalidData`].
    pub async fn connect(&self, host: &str, port: u16) -> io::Result<Box<dyn Stream>> {
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let name = host.to_owned().try_into().map_err(io::Error::other)?;
            return Ok(Box::new(tls.connect(name, stream).await?));
        }
        Ok(Box::new(stream))
    }
}
