//! Opens a TCP connection, with or without TLS.

use std::io;
use std::mem::MaybeUninit;
use std::path::Path;

use socket2::{SockRef, Socket};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::TlsError;

/// A connection, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// Asks the system whether a connection has something to read. A busy runtime may learn that much
/// later, since it takes its sockets' events in turn.
pub struct ReadProbe {
    /// `None` if the process had no descriptor to spare.
    socket: Option<Socket>,
}

impl ReadProbe {
    /// Whether a read would not wait.
    pub fn is_readable(&self) -> bool {
        let mut byte = [MaybeUninit::uninit()];
        let socket = self.socket.as_ref();
        socket.is_some_and(|socket| socket.peek(&mut byte).is_ok())
    }
}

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
        self.set_up(stream, host).await
    }

    /// The same, with a probe. The connection stays open until both are dropped.
    pub(crate) async fn connect_with_probe(
        &self,
        host: &str,
        port: u16,
    ) -> io::Result<(Box<dyn Stream>, ReadProbe)> {
        let stream = TcpStream::connect((host, port)).await?;
        let socket = SockRef::from(&stream).try_clone().ok();
        Ok((self.set_up(stream, host).await?, ReadProbe { socket }))
    }

    #[cfg_attr(not(feature = "tls"), expect(unused_variables))]
    async fn set_up(&self, stream: TcpStream, host: &str) -> io::Result<Box<dyn Stream>> {
        stream.set_nodelay(true)?;
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let name = host.to_owned().try_into().map_err(io::Error::other)?;
            return Ok(Box::new(tls.connect(name, stream).await?));
        }
        Ok(Box::new(stream))
    }
}
