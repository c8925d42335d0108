//! Opens a connection to a node: its name is resolved anew, then TLS and the password.

use std::io;

use bytes::{Buf, BytesMut};
use redis_protocol::resp2::decode::decode;
use redis_protocol::resp2::types::{OwnedFrame, Resp2Frame};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tollgate_protocol::encode_command;

use crate::endpoint::Endpoint;

const MAX_REPLY_BYTES: usize = 16 << 20;

/// A connection, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(crate) enum DialError {
    Unreachable(io::Error),
    /// The node answered, and trying again will not help until somebody mends something.
    Refused(String),
}

impl From<io::Error> for DialError {
    fn from(error: io::Error) -> DialError {
        DialError::Unreachable(error)
    }
}

/// Takes the first reply out of `input`, if all of it is there.
pub(crate) fn take_reply(input: &mut BytesMut) -> io::Result<Option<OwnedFrame>> {
    match decode(input) {
        Ok(Some((reply, len))) => {
            input.advance(len);
            Ok(Some(reply))
        }
        Ok(None) if input.len() <= MAX_REPLY_BYTES => Ok(None),
        _ => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "its answer is not RESP; is the port, or TLS, wrong?",
        )),
    }
}

/// Sends one command on a connection that has no other under way.
pub(crate) async fn ask(
    stream: &mut Box<dyn Stream>,
    command: &[&[u8]],
) -> Result<OwnedFrame, DialError> {
    stream.write_all(&encode_command(command)).await?;
    stream.flush().await?;
    let mut input = BytesMut::new();
    loop {
        match take_reply(&mut input).map_err(|error| DialError::Refused(error.to_string()))? {
            Some(OwnedFrame::Error(full)) if full.contains("max number of clients") => {
                return Err(io::Error::other(full).into());
            }
            Some(OwnedFrame::Error(refusal)) => return Err(DialError::Refused(refusal)),
            Some(reply) => return Ok(reply),
            None if stream.read_buf(&mut input).await? == 0 => {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
            None => {}
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Dialer {
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<tokio_rustls::TlsConnector>,
}

impl Dialer {
    /// Gives the connection, and whether the node is in a cluster.
    pub(crate) async fn dial(
        &self,
        endpoint: &Endpoint,
    ) -> Result<(Box<dyn Stream>, bool), DialError> {
        let mut stream = self.open(endpoint).await?;
        let hello = match &endpoint.password {
            Some(password) => {
                ask(
                    &mut stream,
                    &[b"HELLO", b"2", b"AUTH", b"default", password],
                )
                .await?
            }
            None => ask(&mut stream, &[b"HELLO", b"2"]).await?,
        };
        let is_cluster = |pair: &[OwnedFrame]| {
            pair.iter()
                .map(Resp2Frame::as_str)
                .eq([Some("mode"), Some("cluster")])
        };
        Ok((
            stream,
            matches!(hello, OwnedFrame::Array(fields) if fields.chunks(2).any(is_cluster)),
        ))
    }

    async fn open(&self, endpoint: &Endpoint) -> Result<Box<dyn Stream>, DialError> {
        let stream = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await?;
        stream.set_nodelay(true)?;
        #[cfg(feature = "tls")]
        if let Some(tls) = self.tls.as_ref().filter(|_| endpoint.tls) {
            let name = endpoint.host.clone().try_into().map_err(io::Error::other)?;
            return match tls.connect(name, stream).await {
                Ok(stream) => Ok(Box::new(stream)),
                Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                    Err(DialError::Refused(format!("TLS: {error}")))
                }
                Err(error) => Err(error.into()),
            };
        }
        Ok(Box::new(stream))
    }
}
