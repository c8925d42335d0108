//! Calls, from when they are made until they are answered or time out.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::BytesMut;
use redis_protocol::resp2::types::OwnedFrame;
use tokio::sync::oneshot;
use tokio::time::Instant;

/// The most calls that wait to be written, and the most that wait for their replies.
pub(super) const MAX_CALLS: usize = 65_536;

const PING: &[u8] = b"PING\r\n";

/// Why a call has no reply.
#[derive(Clone)]
pub(super) enum CallError {
    /// The node never saw it, so it may be sent elsewhere.
    NotSent,
    /// The node may have run it, so it must not be sent again unless it names a reservation.
    NoReply,
    /// The node does not let this client in.
    Refused(String),
}

pub(super) type Reply = Result<OwnedFrame, CallError>;

/// The caller's end of a call.
pub(super) struct AwaitedReply(pub(super) oneshot::Receiver<Reply>);

impl Future for AwaitedReply {
    type Output = Reply;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Reply> {
        let received = Pin::new(&mut self.0).poll(cx);
        received.map(|reply| reply.unwrap_or(Err(CallError::NoReply)))
    }
}

pub(super) struct Call {
    pub(super) command: Vec<u8>,
    pub(super) deadline: Instant,
    pub(super) caller: oneshot::Sender<Reply>,
}

impl Call {
    pub(super) fn fail(self, error: CallError) {
        let _ = self.caller.send(Err(error));
    }
}

/// A call that has been written. Dropping it gives its caller [`CallError::NoReply`].
struct SentCall {
    deadline: Instant,
    caller: oneshot::Sender<Reply>,
}

/// The calls that have been given to a connection, in the order of their replies.
pub(super) struct InFlight {
    /// The commands that are still to be written.
    pub(super) output: BytesMut,
    /// Calls that have timed out. Their replies come first, and are thrown away.
    timed_out: usize,
    awaited: VecDeque<SentCall>,
    /// When the node last sent something, or began to owe a reply.
    silent_since: Instant,
    /// A node that owes a reply and is silent for this long is frozen.
    max_silence: Duration,
}

impl InFlight {
    pub(super) fn new(max_silence: Duration) -> InFlight {
        InFlight {
            output: BytesMut::new(),
            timed_out: 0,
            awaited: VecDeque::new(),
            silent_since: Instant::now(),
            max_silence,
        }
    }

    pub(super) fn add(&mut self, call: Call) {
        if self.replies_owed() >= MAX_CALLS || call.caller.is_closed() {
            call.fail(CallError::NotSent);
            return;
        }
        if self.replies_owed() == 0 {
            self.end_silence();
        }
        self.output.extend_from_slice(&call.command);
        self.awaited.push_back(SentCall {
            deadline: call.deadline,
            caller: call.caller,
        });
    }

    /// Gives the next reply to its caller.
    pub(super) fn answer(&mut self, reply: OwnedFrame) -> io::Result<()> {
        if self.timed_out > 0 {
            self.timed_out -= 1;
            return Ok(());
        }
        let Some(call) = self.awaited.pop_front() else {
            return Err(io::Error::other("a reply that nobody asked for"));
        };
        let _ = call.caller.send(Ok(reply));
        Ok(())
    }

    pub(super) fn end_silence(&mut self) {
        self.silent_since = Instant::now();
    }

    /// When [`InFlight::expire`] next has something to do.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        if self.replies_owed() == 0 {
            return None;
        }
        let frozen_at = self.silent_since + self.max_silence;
        match self.awaited.front() {
            Some(call) => Some(call.deadline.min(frozen_at)),
            None => Some(frozen_at),
        }
    }

    /// Times out the calls that are past their deadlines, and fails if the node is frozen.
    pub(super) fn expire(&mut self) -> io::Result<()> {
        let now = Instant::now();
        while let Some(call) = self.awaited.front()
            && call.deadline <= now
        {
            self.awaited.pop_front();
            self.timed_out += 1;
            // A node that is holding a command says nothing until another waits behind it. Without
            // one, it would be taken for frozen, and calls on all its other slots would fail.
            if self.awaited.is_empty() {
                self.output.extend_from_slice(PING);
                self.timed_out += 1;
            }
        }
        if self.replies_owed() > 0 && now >= self.silent_since + self.max_silence {
            return Err(io::ErrorKind::TimedOut.into());
        }
        Ok(())
    }

    fn replies_owed(&self) -> usize {
        self.timed_out + self.awaited.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add_call(in_flight: &mut InFlight, deadline: Instant) -> oneshot::Receiver<Reply> {
        let (caller, reply) = oneshot::channel();
        in_flight.add(Call {
            command: Vec::new(),
            deadline,
            caller,
        });
        reply
    }

    #[test]
    fn a_ping_follows_the_last_call_to_time_out_and_its_reply_goes_to_nobody() {
        let patience = Duration::from_secs(60);
        let mut in_flight = InFlight::new(patience);
        let _held = add_call(&mut in_flight, Instant::now());
        in_flight.expire().unwrap();
        assert_eq!(in_flight.output, PING);

        let mut next = add_call(&mut in_flight, Instant::now() + patience);
        for number in 1..=3 {
            in_flight.answer(OwnedFrame::Integer(number)).unwrap();
        }
        assert!(matches!(next.try_recv(), Ok(Ok(OwnedFrame::Integer(3)))));
    }
}
