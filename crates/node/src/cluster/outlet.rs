//! Sorts the keys that the store writes down into frames for the peers that need them.

use tollgate_cluster::wire::{self, Purpose};
use tollgate_cluster::{Boot, Slots};
use tollgate_core::Time;
use tollgate_store::{Chunk, Sink};

/// A frame is loaded in one go, so this bounds how long a peer's other links wait.
const FRAME_BYTES: usize = 128 << 10;

struct Lane<'a> {
    peer: Boot,
    slots: &'a Slots,
    frames: Vec<u8>,
    /// Where the last frame starts, and the time of its chunk.
    open: Option<(usize, Time)>,
}

pub(super) struct Outlet<'a> {
    purpose: Purpose,
    lanes: Vec<Lane<'a>>,
}

impl<'a> Outlet<'a> {
    pub(super) fn new(
        purpose: Purpose,
        peers: impl IntoIterator<Item = (Boot, &'a Slots)>,
    ) -> Outlet<'a> {
        let lanes = peers.into_iter().map(|(peer, slots)| Lane {
            peer,
            slots,
            frames: Vec::new(),
            open: None,
        });
        Outlet {
            purpose,
            lanes: lanes.collect(),
        }
    }

    /// Each peer's frames, if it has any.
    pub(super) fn into_frames(self) -> Vec<(Boot, Vec<u8>)> {
        self.lanes
            .into_iter()
            .filter(|lane| lane.open.is_some())
            .map(|lane| (lane.peer, lane.frames))
            .collect()
    }
}

impl Sink for Outlet<'_> {
    fn wants(&self, slot: u16) -> bool {
        self.lanes
            .iter()
            .any(|lane| lane.slots.contains(slot.into()))
    }

    fn take(&mut self, slot: u16, at: Time, saved: &[u8]) {
        for Lane { frames, open, .. } in self
            .lanes
            .iter_mut()
            .filter(|lane| lane.slots.contains(slot.into()))
        {
            let start = match *open {
                Some((start, time)) if time == at && frames.len() - start < FRAME_BYTES => start,
                _ => {
                    let start = open.insert((frames.len(), at)).0;
                    wire::begin_records(self.purpose, frames);
                    Chunk::begin(at, frames);
                    start
                }
            };
            frames.extend_from_slice(saved);
            wire::end_frame(&mut frames[start..]);
        }
    }
}
