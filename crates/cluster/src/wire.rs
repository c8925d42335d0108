//! The frames of the peer protocol.
//!
//! A link starts as a RESP connection: `AUTH` if there is a password, then `RL.PEER version cluster
//! from to`. After the reply to that, both directions carry frames:
//!
//! | bytes | field |
//! |---|---|
//! | 4 | the length of the rest, little-endian |
//! | 1 | the kind: 0 for a [`Control`], or a [`Purpose`] for records |
//! | the rest | the `Control` in [postcard]'s encoding, or the records as a snapshot's chunk |

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::message::{Message, Reply};
use crate::topology::Epoch;

/// The versions that this release speaks. A release keeps its predecessor's, so that the two can
/// share a cluster.
pub const VERSIONS: RangeInclusive<u64> = 1..=2;
/// The longest frame. A key is never split, and the largest possible key takes about half of this.
pub(crate) const MAX_FRAME_BYTES: usize = 1 << 30;
/// The longest frame that holds no records.
pub const MAX_CONTROL_BYTES: usize = 1 << 20;
const LENGTH_BYTES: usize = 4;

const KIND_CONTROL: u8 = 0;
const KIND_REPLACE: u8 = 1;
const KIND_OFFER: u8 = 2;

/// A version of the peer protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Version {
    /// A sender copies and offers without asking.
    V1,
    /// A sender first asks, heartbeats carry a time, and a change is sent without the rest of its key.
    V2,
}

impl Version {
    /// The newest version that is at most `number`.
    pub fn at_most(number: u64) -> Version {
        match number {
            ..=1 => Version::V1,
            2.. => Version::V2,
        }
    }
}

/// What a frame of records is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The keys come from their owner, and replace the receiver's. The kind is 1.
    Replace,
    /// The keys are offered to their owner. The kind is 2.
    Offer,
}

/// A frame that holds no records. The order of the variants may never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    /// From the node that dialled.
    Message(Message),
    /// From the node that was dialled.
    Reply(Reply),
    /// The answer to a heartbeat. In version 1 it is also the heartbeat.
    Echo,
    /// A heartbeat in version 2.
    Heartbeat {
        /// The sender has sent its changes up to this time, on its monotonic clock.
        at_ms: u64,
        /// The sender's epoch. A receiver with a later topology sends that back.
        epoch: Epoch,
    },
}

impl Control {
    /// The whole frame, with its length.
    pub fn encode(&self) -> Vec<u8> {
        let mut header = Vec::new();
        begin_frame(KIND_CONTROL, &mut header);
        let mut frame = postcard::to_extend(self, header).expect("a vector takes any bytes");
        end_frame(&mut frame);
        frame
    }
}

/// One frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// A message, a reply or an echo.
    Control(Control),
    /// A chunk of keys.
    Records(Purpose, &'a [u8]),
}

impl Frame<'_> {
    /// Reads the bytes that follow a frame's length, unless they are malformed.
    pub fn parse(bytes: &[u8]) -> Option<Frame<'_>> {
        let (&kind, body) = bytes.split_first()?;
        match kind {
            KIND_CONTROL if body.len() <= MAX_CONTROL_BYTES => {
                postcard::from_bytes(body).ok().map(Frame::Control)
            }
            KIND_REPLACE => Some(Frame::Records(Purpose::Replace, body)),
            KIND_OFFER => Some(Frame::Records(Purpose::Offer, body)),
            _ => None,
        }
    }
}

/// Starts a frame of records at the end of `out`.
pub fn begin_records(purpose: Purpose, out: &mut Vec<u8>) {
    let kind = match purpose {
        Purpose::Replace => KIND_REPLACE,
        Purpose::Offer => KIND_OFFER,
    };
    begin_frame(kind, out);
}

fn begin_frame(kind: u8, out: &mut Vec<u8>) {
    out.extend_from_slice(&[0; LENGTH_BYTES]);
    out.push(kind);
}

/// Fills in the length of a frame. It may be called again after more records are appended.
#[inline]
pub fn end_frame(frame: &mut [u8]) {
    let (length, rest) = frame.split_at_mut(LENGTH_BYTES);
    length.copy_from_slice(&(rest.len() as u32).to_le_bytes());
}
