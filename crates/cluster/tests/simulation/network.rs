//! Connections that deliver in order after a delay, and the cuts between nodes.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use crate::node::Name;

const LENGTH_BYTES: usize = 4;

struct InFlight<T> {
    arrives_at: u64,
    item: T,
}

/// A queue that delivers in order, after a delay.
pub(crate) struct Channel<T>(VecDeque<InFlight<T>>);

impl<T> Default for Channel<T> {
    fn default() -> Channel<T> {
        Channel(VecDeque::new())
    }
}

impl<T> Channel<T> {
    pub(crate) fn send(&mut self, item: T, arrives_at: u64) {
        self.0.push_back(InFlight { arrives_at, item });
    }

    /// Takes the next item, if it has arrived.
    pub(crate) fn receive(&mut self, now: u64) -> Option<T> {
        let next = self.0.pop_front_if(|next| next.arrives_at <= now)?;
        Some(next.item)
    }
}

type Frames = Rc<RefCell<Channel<Vec<u8>>>>;

/// One end of a connection. Dropping it closes the connection.
pub(crate) struct Socket {
    pub(crate) remote: Name,
    sent: Frames,
    received: Frames,
}

impl Socket {
    /// The ends of a new connection: the dialler's, and then the other's.
    pub(crate) fn pair(from: &Name, to: &Name) -> (Socket, Socket) {
        let dialler = Socket {
            remote: to.clone(),
            sent: Frames::default(),
            received: Frames::default(),
        };
        let acceptor = Socket {
            remote: from.clone(),
            sent: dialler.received.clone(),
            received: dialler.sent.clone(),
        };
        (dialler, acceptor)
    }

    pub(crate) fn write(&self, mut frames: &[u8], arrives_at: u64) {
        while let Some((length, rest)) = frames.split_first_chunk::<LENGTH_BYTES>() {
            let (frame, after) = rest.split_at(u32::from_le_bytes(*length) as usize);
            self.sent.borrow_mut().send(frame.to_vec(), arrives_at);
            frames = after;
        }
    }

    /// The next frame that has arrived, without its length.
    pub(crate) fn read(&self, now: u64) -> Option<Vec<u8>> {
        self.received.borrow_mut().receive(now)
    }

    /// Puts back the frame that was just read.
    pub(crate) fn unread(&self, frame: Vec<u8>) {
        self.received.borrow_mut().0.push_front(InFlight {
            arrives_at: 0,
            item: frame,
        });
    }

    /// Whether the other end has closed, and all that it sent has been read.
    pub(crate) fn is_closed(&self) -> bool {
        Rc::strong_count(&self.received) == 1 && self.received.borrow().0.is_empty()
    }
}

/// What happens to the packets between two nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Path {
    Open,
    /// They wait until the cut ends.
    Silent,
    /// Connections are reset, and dials are refused.
    Refusing,
}

struct Cut {
    path: Path,
    until: u64,
}

#[derive(Default)]
pub(crate) struct Network {
    cuts: BTreeMap<[Name; 2], Cut>,
}

impl Network {
    pub(crate) fn cut(&mut self, a: &Name, b: &Name, path: Path, until: u64) {
        self.cuts
            .insert([a.clone(), b.clone()], Cut { path, until });
        self.cuts
            .insert([b.clone(), a.clone()], Cut { path, until });
    }

    pub(crate) fn end_cuts(&mut self, now: u64) {
        self.cuts.retain(|_, cut| cut.until > now);
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.cuts.is_empty()
    }

    pub(crate) fn path(&self, a: &Name, b: &Name) -> Path {
        match self.cuts.get(&[a.clone(), b.clone()]) {
            Some(cut) => cut.path,
            None => Path::Open,
        }
    }
}
