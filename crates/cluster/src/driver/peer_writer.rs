//! Packs the keys that come out of the store into frames, for each peer that needs them.

use tollgate_core::Time;
use tollgate_store::{ChangeFormat, Chunk, Sink};

use crate::slot_set::SlotSet;
use crate::topology::IncarnationId;
use crate::wire::{self, Purpose, Version};

/// A peer loads a frame in one go, so this bounds how long its other links wait.
const TARGET_FRAME_BYTES: usize = 128 << 10;

/// The last frame in a buffer.
#[derive(Clone, Copy)]
struct OpenFrame {
    start: usize,
    /// The time that its keys are relative to.
    time: Time,
}

/// The frames for one peer.
struct PeerBuffer<'a> {
    peer: IncarnationId,
    format: ChangeFormat,
    slots: &'a SlotSet,
    frames: Vec<u8>,
    open: Option<OpenFrame>,
}

impl PeerBuffer<'_> {
    fn wants(&self, slot: u16) -> bool {
        self.slots.contains(slot.into())
    }

    fn append(&mut self, purpose: Purpose, time: Time, record: &[u8]) {
        let end = self.frames.len();
        let start = match self.open {
            Some(open) if open.time == time && end - open.start < TARGET_FRAME_BYTES => open.start,
            Some(_) | None => {
                self.open = Some(OpenFrame { start: end, time });
                wire::begin_records(purpose, &mut self.frames);
                Chunk::begin(time, &mut self.frames);
                end
            }
        };
        self.frames.extend_from_slice(record);
        wire::end_frame(&mut self.frames[start..]);
    }
}

pub(super) struct PeerWriter<'a> {
    purpose: Purpose,
    buffers: Vec<PeerBuffer<'a>>,
}

impl<'a> PeerWriter<'a> {
    pub(super) fn new(purpose: Purpose) -> PeerWriter<'a> {
        PeerWriter {
            purpose,
            buffers: Vec::new(),
        }
    }

    /// Has the keys in `slots` go to `peer`.
    pub(super) fn add_peer(&mut self, peer: IncarnationId, version: Version, slots: &'a SlotSet) {
        let format = match version {
            Version::V1 => ChangeFormat::V1,
            Version::V2 => ChangeFormat::V2,
        };
        self.buffers.push(PeerBuffer {
            peer,
            format,
            slots,
            frames: Vec::new(),
            open: None,
        });
    }

    /// Each peer that has frames, and those frames.
    pub(super) fn into_frames(self) -> impl Iterator<Item = (IncarnationId, Vec<u8>)> {
        self.buffers
            .into_iter()
            .filter(|buffer| !buffer.frames.is_empty())
            .map(|buffer| (buffer.peer, buffer.frames))
    }
}

impl Sink for PeerWriter<'_> {
    fn wants(&self, slot: u16) -> bool {
        self.buffers.iter().any(|buffer| buffer.wants(slot))
    }

    fn format(&self, slot: u16) -> ChangeFormat {
        let receivers = self.buffers.iter().filter(|buffer| buffer.wants(slot));
        let oldest = receivers.map(|buffer| buffer.format).min();
        oldest.unwrap_or(ChangeFormat::V1)
    }

    fn push(&mut self, slot: u16, at: Time, saved: &[u8]) {
        for buffer in &mut self.buffers {
            if buffer.wants(slot) {
                buffer.append(self.purpose, at, saved);
            }
        }
    }
}
