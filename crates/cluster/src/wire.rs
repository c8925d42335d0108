//! The peer protocol.
//!
//! A link starts as a RESP connection: `AUTH` if there is a password, then `RL.PEER version cluster
//! from to`. After its reply, both directions carry frames: a little-endian `u32` length, a kind,
//! and a body. Messages are in [postcard]'s encoding, and records are the snapshot's chunks.

use serde::{Deserialize, Serialize};

use crate::{Message, Reply};

/// The versions that this release speaks. A release keeps its predecessor's, so that the two can
/// share a cluster.
pub const VERSIONS: std::ops::RangeInclusive<u64> = 1..=1;
/// The longest frame. Frames are cut between keys, and a key full of full logs is about half of this.
pub const MAX_FRAME_BYTES: usize = 1 << 30;
const MAX_CONTROL_BYTES: usize = 1 << 20;

const CONTROL: u8 = 0;

/// What a frame of records is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The owner's keys, to be taken as they are.
    Replace = 1,
    /// A snapshot's keys, to be merged.
    Offer = 2,
}

/// A frame that holds no records.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    /// From the node that dialled.
    Message(Message),
    /// From the node that was dialled.
    Reply(Reply),
    /// Is sent back as it is, which measures the follower's lag.
    Echo,
}

/// One frame, after its length.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Frame<'a> {
    /// A message.
    Control(Control),
    /// A chunk of keys.
    Records(Purpose, &'a [u8]),
}

impl Frame<'_> {
    /// Reads a frame, unless it is malformed.
    pub fn parse(bytes: &[u8]) -> Option<Frame<'_>> {
        match bytes.split_first()? {
            (&CONTROL, body) if body.len() <= MAX_CONTROL_BYTES => {
                postcard::from_bytes(body).ok().map(Frame::Control)
            }
            (1, chunk) => Some(Frame::Records(Purpose::Replace, chunk)),
            (2, chunk) => Some(Frame::Records(Purpose::Offer, chunk)),
            _ => None,
        }
    }
}

impl Control {
    /// The frame, with its length.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes =
            postcard::to_extend(self, vec![0, 0, 0, 0, CONTROL]).expect("a vector takes any bytes");
        end_frame(&mut bytes);
        bytes
    }
}

/// Starts a frame of records at the end of `out`.
pub fn begin_records(purpose: Purpose, out: &mut Vec<u8>) {
    out.extend_from_slice(&[0, 0, 0, 0, purpose as u8]);
}

/// Fills in the length of the frame that `frame` holds so far.
#[inline]
pub fn end_frame(frame: &mut [u8]) {
    let len = (frame.len() - 4) as u32;
    frame[..4].copy_from_slice(&len.to_le_bytes());
}
