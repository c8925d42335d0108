//! Why the driver wants a link closed.

/// Why a link must be closed. In the messages, "it" is the peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LinkFault {
    /// A frame cannot be read, or has no place on this link.
    #[error("it sent a malformed frame")]
    MalformedFrame,
    /// The peer has announced a topology that neither etcd nor a member confirms.
    #[error("it claims a topology that etcd does not have")]
    UnknownTopology,
    /// Too much waits to be sent, or has waited for too long.
    #[error("it has fallen too far behind")]
    TooFarBehind,
    /// The node has rejoined as a new incarnation, or the peer is no longer a member.
    #[error("one of the two is no longer a member")]
    Obsolete,
}
