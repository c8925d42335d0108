//! What both ends of a link between peers share: reading a frame, and the ways to fail.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::error::Elapsed;
use tollgate_cluster::LinkFault;

/// A buffer that one large frame has grown shrinks back to this.
const KEPT_BUFFER_BYTES: usize = 1 << 20;

/// Why a link cannot be made, or has ended. In the messages, "it" is the peer.
#[derive(Debug, thiserror::Error)]
pub(super) enum LinkError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not host:port")]
    BadAddress,
    #[error("its password is not this node's")]
    WrongPassword,
    #[error("it does not accept the first line of this node's --cluster-secret-file")]
    WrongSecret,
    /// The peer's own words.
    #[error("{0}")]
    ErrorReply(String),
    #[error("it is no Tollgate node, or only one of the two uses TLS")]
    NotTollgate,
    #[error("it speaks no version of the peer protocol that this release does")]
    NoCommonVersion,
    #[error("it announced a frame of {0} bytes, which is too long")]
    FrameTooLong(usize),
    #[error("another node is at its address")]
    WrongIncarnation,
    #[error(transparent)]
    Fault(#[from] LinkFault),
}

impl LinkError {
    pub(super) fn closed() -> LinkError {
        LinkError::Io(io::ErrorKind::UnexpectedEof.into())
    }

    /// Whether the two nodes cannot work together as they are set up, so that a retry is futile.
    pub(super) fn is_refusal(&self) -> bool {
        match self {
            // A refused TLS handshake has this kind.
            LinkError::Io(error) => error.kind() == io::ErrorKind::InvalidData,
            LinkError::BadAddress
            | LinkError::WrongPassword
            | LinkError::WrongSecret
            | LinkError::ErrorReply(_)
            | LinkError::NotTollgate
            | LinkError::NoCommonVersion
            | LinkError::FrameTooLong(_)
            | LinkError::Fault(LinkFault::MalformedFrame | LinkFault::UnknownTopology) => true,
            LinkError::WrongIncarnation
            | LinkError::Fault(LinkFault::TooFarBehind | LinkFault::Obsolete) => false,
        }
    }

    /// Whether a dial has reached the peer's host, and found that the peer is not there.
    pub(super) fn says_peer_is_gone(&self) -> bool {
        if let LinkError::Io(error) = self {
            return error.kind() == io::ErrorKind::ConnectionRefused;
        }
        matches!(self, LinkError::WrongIncarnation)
    }
}

impl From<Elapsed> for LinkError {
    fn from(elapsed: Elapsed) -> LinkError {
        LinkError::Io(elapsed.into())
    }
}

/// Reads the bytes that follow a frame's length. `frame` grows only as they arrive, so a false
/// length costs no memory.
pub(super) async fn read_frame(
    reader: &mut (impl AsyncRead + Unpin),
    frame: &mut Vec<u8>,
    max_bytes: usize,
) -> Result<(), LinkError> {
    let length = reader.read_u32_le().await? as usize;
    if length > max_bytes {
        return Err(LinkError::FrameTooLong(length));
    }
    frame.clear();
    frame.shrink_to(KEPT_BUFFER_BYTES);
    let received = reader.take(length as u64).read_to_end(frame).await?;
    if received < length {
        return Err(LinkError::closed());
    }
    Ok(())
}
