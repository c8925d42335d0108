//! Dials a peer, and reads frames.

use std::io;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tollgate_cluster::Boot;
use tollgate_cluster::wire::{MAX_FRAME_BYTES, VERSIONS};
use tollgate_protocol::encode_command;

const DIAL_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) fn split_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    Some((
        host.trim_start_matches('[').trim_end_matches(']'),
        port.parse().ok()?,
    ))
}

/// The error of a peer that answered, and said no.
fn refused(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

pub(super) fn is_refusal(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::InvalidData
}

pub(super) struct Dialer {
    pub(super) cluster: String,
    pub(super) password: Option<String>,
    pub(super) tls: Option<TlsConnector>,
}

impl Dialer {
    /// Greets the node at `address`, and gives its boot. The stream is a link if that boot is `to`.
    pub(super) async fn dial(
        &self,
        address: &str,
        from: Boot,
        to: Boot,
    ) -> io::Result<(Boot, BufReader<Box<dyn Stream>>)> {
        tokio::time::timeout(DIAL_TIMEOUT, self.greet(address, from, to)).await?
    }

    async fn greet(
        &self,
        address: &str,
        from: Boot,
        to: Boot,
    ) -> io::Result<(Boot, BufReader<Box<dyn Stream>>)> {
        let (host, port) = split_address(address).ok_or_else(|| refused("it is not host:port"))?;
        let stream = TcpStream::connect((host, port)).await?;
        stream.set_nodelay(true)?;
        let mut stream = BufReader::new(match &self.tls {
            Some(tls) => Box::new(
                tls.connect(
                    host.to_owned().try_into().map_err(io::Error::other)?,
                    stream,
                )
                .await?,
            ),
            None => Box::new(stream) as Box<dyn Stream>,
        });
        if let Some(password) = &self.password {
            // This form is refused by a node that has no password, and so could not dial back.
            ask(&mut stream, &[b"AUTH", password.as_bytes()]).await?;
        }
        let [version, from, to] = [*VERSIONS.end(), from, to].map(|number| number.to_string());
        let greeting = ask(
            &mut stream,
            &["RL.PEER", &version, &self.cluster, &from, &to].map(str::as_bytes),
        )
        .await?;
        match greeting.split(' ').map(str::parse).collect::<Vec<_>>()[..] {
            [Ok(version), Ok(boot), ..] if VERSIONS.contains(&version) => Ok((boot, stream)),
            _ => Err(refused(
                "it speaks no version of the peer protocol that this release does",
            )),
        }
    }
}

async fn ask(stream: &mut BufReader<Box<dyn Stream>>, command: &[&[u8]]) -> io::Result<String> {
    stream.write_all(&encode_command(command)).await?;
    stream.flush().await?;
    let mut line = String::new();
    stream.take(1024).read_line(&mut line).await?;
    match line.trim_end().split_at_checked(1) {
        Some(("+", reply)) => Ok(reply.into()),
        Some(("-", error)) if error.contains("AUTH") || error.contains("WRONGPASS") => {
            Err(refused("its password is not this node's"))
        }
        Some(("-", error)) => Err(refused(error)),
        Some(_) => Err(refused(
            "it is no Tollgate node, or only one of the two uses TLS",
        )),
        None => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

/// Reads a frame into `frame`, which grows with what arrives and not with what is declared.
pub(super) async fn read_frame(
    reader: &mut (impl AsyncRead + Unpin),
    frame: &mut Vec<u8>,
) -> io::Result<()> {
    let len = reader.read_u32_le().await? as usize;
    if len > MAX_FRAME_BYTES {
        return Err(malformed());
    }
    frame.clear();
    frame.shrink_to(1 << 20);
    if reader.take(len as u64).read_to_end(frame).await? == len {
        Ok(())
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

pub(super) fn malformed() -> io::Error {
    refused("it sent a malformed frame")
}
