//! Calls, from when they are made until they are answered or time out.
//!
//! A timeout measures the node, so time that a call spends behind this process's own work is left
//! out. The timeout starts when the call is written. It starts again with each reply that comes in
//! time, since the node is then working through this process's earlier calls.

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

/// The longest that earlier calls can put off the start of a call's timeout.
const MAX_WAIT_IN_LINE: Duration = Duration::from_secs(2);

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
    /// How long it may wait for a connection.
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
    /// When it was written. Until then, when it was added to the output.
    sent_at: Instant,
    caller: oneshot::Sender<Reply>,
}

/// The calls that have been given to a connection, in the order of their replies.
pub(super) struct InFlight {
    /// The commands that are still to be written.
    pub(super) output: BytesMut,
    /// Calls that have timed out. Their replies come first, and are thrown away.
    timed_out: usize,
    awaited: VecDeque<SentCall>,
    /// How many of the newest calls are not known to have been written.
    unwritten: usize,
    /// When a call last got its reply in time.
    answered_at: Instant,
    timeout: Duration,
    /// When the node last sent something, or began to owe a reply.
    silent_since: Instant,
    /// A node that owes a reply and is silent for this long is frozen.
    max_silence: Duration,
}

impl InFlight {
    pub(super) fn new(timeout: Duration, max_silence: Duration) -> InFlight {
        InFlight {
            output: BytesMut::new(),
            timed_out: 0,
            awaited: VecDeque::new(),
            unwritten: 0,
            answered_at: Instant::now(),
            timeout,
            silent_since: Instant::now(),
            max_silence,
        }
    }

    pub(super) fn add(&mut self, call: Call, now: Instant) {
        if self.replies_owed() >= MAX_CALLS || call.caller.is_closed() {
            call.fail(CallError::NotSent);
            return;
        }
        if self.replies_owed() == 0 {
            self.silent_since = now;
        }
        self.output.extend_from_slice(&call.command);
        self.awaited.push_back(SentCall {
            sent_at: now,
            caller: call.caller,
        });
        self.unwritten += 1;
    }

    /// Starts the newest calls' timeouts, if all the output has been written. Otherwise the node is
    /// not reading, and their time runs already.
    pub(super) fn note_write(&mut self) {
        if self.unwritten == 0 || !self.output.is_empty() {
            return;
        }
        let now = Instant::now();
        if self.unwritten == self.replies_owed() {
            self.silent_since = now;
        }
        for call in self.awaited.iter_mut().rev().take(self.unwritten) {
            call.sent_at = now;
        }
        self.unwritten = 0;
    }

    /// Gives the next reply to its caller.
    pub(super) fn answer(&mut self, reply: OwnedFrame, now: Instant) -> io::Result<()> {
        if self.timed_out > 0 {
            self.timed_out -= 1;
            return Ok(());
        }
        let Some(call) = self.awaited.pop_front() else {
            return Err(io::Error::other("a reply that nobody asked for"));
        };
        self.answered_at = now;
        let _ = call.caller.send(Ok(reply));
        Ok(())
    }

    pub(super) fn end_silence(&mut self, now: Instant) {
        self.silent_since = now;
    }

    /// When [`InFlight::expire`] next has something to do.
    pub(super) fn next_deadline(&self) -> Option<Instant> {
        if self.replies_owed() == 0 {
            return None;
        }
        let frozen_at = self.silent_since + self.max_silence;
        match self.awaited.front() {
            Some(call) => Some(self.deadline_of(call).min(frozen_at)),
            None => Some(frozen_at),
        }
    }

    /// Times out the calls that are past their deadlines, and fails if the node is frozen.
    pub(super) fn expire(&mut self, now: Instant) -> io::Result<()> {
        while let Some(call) = self.awaited.front()
            && self.deadline_of(call) <= now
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

    fn deadline_of(&self, call: &SentCall) -> Instant {
        let latest_start = call.sent_at + MAX_WAIT_IN_LINE;
        self.answered_at.clamp(call.sent_at, latest_start) + self.timeout
    }

    fn replies_owed(&self) -> usize {
        self.timed_out + self.awaited.len()
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot::error::TryRecvError;
    use tokio::time::advance;

    use super::*;

    const TIMEOUT: Duration = Duration::from_millis(50);
    const MAX_SILENCE: Duration = Duration::from_millis(250);

    fn add_call(in_flight: &mut InFlight) -> oneshot::Receiver<Reply> {
        let (caller, reply) = oneshot::channel();
        let call = Call {
            command: Vec::new(),
            deadline: Instant::now(),
            caller,
        };
        in_flight.add(call, Instant::now());
        reply
    }

    fn answer(in_flight: &mut InFlight, number: i64) {
        let now = Instant::now();
        in_flight.answer(OwnedFrame::Integer(number), now).unwrap();
        in_flight.end_silence(now);
    }

    async fn has_timed_out_after(
        time: Duration,
        in_flight: &mut InFlight,
        call: &mut oneshot::Receiver<Reply>,
    ) -> bool {
        advance(time).await;
        in_flight.expire(Instant::now()).unwrap();
        matches!(call.try_recv(), Err(TryRecvError::Closed))
    }

    #[tokio::test(start_paused = true)]
    async fn a_ping_follows_the_last_call_to_time_out_and_its_reply_goes_to_nobody() {
        let mut in_flight = InFlight::new(TIMEOUT, MAX_SILENCE);
        let mut held = add_call(&mut in_flight);
        assert!(has_timed_out_after(TIMEOUT, &mut in_flight, &mut held).await);
        assert_eq!(in_flight.output, PING);

        let mut next = add_call(&mut in_flight);
        for number in 1..=3 {
            answer(&mut in_flight, number);
        }
        assert!(matches!(next.try_recv(), Ok(Ok(OwnedFrame::Integer(3)))));
    }

    #[tokio::test(start_paused = true)]
    async fn a_timeout_starts_at_the_write() {
        let mut in_flight = InFlight::new(TIMEOUT, MAX_SILENCE);
        let mut call = add_call(&mut in_flight);
        advance(MAX_SILENCE * 2).await;
        in_flight.note_write();
        assert!(!has_timed_out_after(TIMEOUT / 2, &mut in_flight, &mut call).await);
        assert!(has_timed_out_after(TIMEOUT / 2, &mut in_flight, &mut call).await);
    }

    #[tokio::test(start_paused = true)]
    async fn timely_replies_to_earlier_calls_put_a_timeout_off_for_two_seconds_at_most() {
        let mut in_flight = InFlight::new(TIMEOUT, MAX_SILENCE);
        let _earlier: Vec<_> = (0..100).map(|_| add_call(&mut in_flight)).collect();
        let mut last = add_call(&mut in_flight);
        let mut waited = TIMEOUT / 2;
        while !has_timed_out_after(TIMEOUT / 2, &mut in_flight, &mut last).await {
            answer(&mut in_flight, 0);
            waited += TIMEOUT / 2;
        }
        assert_eq!(waited, MAX_WAIT_IN_LINE + TIMEOUT);
    }

    #[tokio::test(start_paused = true)]
    async fn late_replies_put_no_timeout_off() {
        let mut in_flight = InFlight::new(TIMEOUT, MAX_SILENCE);
        let mut late = add_call(&mut in_flight);
        assert!(has_timed_out_after(TIMEOUT, &mut in_flight, &mut late).await);
        let mut next = add_call(&mut in_flight);
        advance(TIMEOUT / 2).await;
        answer(&mut in_flight, 0);
        assert!(has_timed_out_after(TIMEOUT / 2, &mut in_flight, &mut next).await);
    }
}
