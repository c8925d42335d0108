//! Calls, from when they are made until they are answered or given up on.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use bytes::BytesMut;
use redis_protocol::resp2::types::OwnedFrame;
use tokio::sync::oneshot;
use tokio::time::Instant;

/// The most calls that wait to be written, and the most that wait for their replies.
pub(crate) const MAX_CALLS: usize = 65_536;

/// Why a call has no reply.
#[derive(Clone)]
pub(crate) enum Failure {
    /// The node never saw it, so it may be sent elsewhere.
    NotSent,
    /// The node may have run it, so it must not be sent again.
    Unknown,
    Refused(String),
}

pub(crate) type Reply = Result<OwnedFrame, Failure>;

pub(crate) struct Call {
    pub(crate) command: Vec<u8>,
    pub(crate) deadline: Instant,
    pub(crate) reply: oneshot::Sender<Reply>,
}

/// The calls that have been given to a connection, in the order of their replies.
pub(crate) struct Flight {
    pub(crate) output: BytesMut,
    /// Calls that were given up on. Their replies come first, and are thrown away.
    abandoned: usize,
    awaited: VecDeque<(Instant, oneshot::Sender<Reply>)>,
    /// When the node last spoke, or began to owe a reply.
    pub(crate) heard: Instant,
}

impl Flight {
    pub(crate) fn new() -> Flight {
        Flight {
            output: BytesMut::new(),
            abandoned: 0,
            awaited: VecDeque::new(),
            heard: Instant::now(),
        }
    }

    fn owed(&self) -> usize {
        self.abandoned + self.awaited.len()
    }

    pub(crate) fn add(&mut self, call: Call) {
        if self.owed() >= MAX_CALLS || call.reply.is_closed() {
            return drop(call.reply.send(Err(Failure::NotSent)));
        }
        if self.owed() == 0 {
            self.heard = Instant::now();
        }
        self.output.extend_from_slice(&call.command);
        self.awaited.push_back((call.deadline, call.reply));
    }

    pub(crate) fn answer(&mut self, reply: OwnedFrame) -> io::Result<()> {
        if self.abandoned > 0 {
            self.abandoned -= 1;
        } else {
            let (_, caller) = self
                .awaited
                .pop_front()
                .ok_or_else(|| io::Error::other("a reply that nobody asked for"))?;
            let _ = caller.send(Ok(reply));
        }
        Ok(())
    }

    pub(crate) fn next_deadline(&self, silence: Duration) -> Option<Instant> {
        let frozen_at = (self.owed() > 0).then(|| self.heard + silence)?;
        Some(
            self.awaited
                .front()
                .map_or(frozen_at, |(deadline, _)| frozen_at.min(*deadline)),
        )
    }

    pub(crate) fn expire(&mut self, silence: Duration) -> io::Result<()> {
        let now = Instant::now();
        while self
            .awaited
            .pop_front_if(|(deadline, _)| *deadline <= now)
            .is_some()
        {
            self.abandoned += 1;
        }
        if self.owed() > 0 && now >= self.heard + silence {
            Err(io::ErrorKind::TimedOut.into())
        } else {
            Ok(())
        }
    }
}
