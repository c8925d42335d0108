//! Moves bytes between a socket and its session, within the limits on buffers.
//!
//! A connection works in turns. In a turn it locks its worker's buffers, reads once, runs the
//! requests, and writes their replies.

mod buffer_usage;
mod forwarding;
mod hold;
#[cfg(test)]
mod tests;

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadBuf};
use tokio::time::{Sleep, sleep, timeout};
use tollgate_net::Stream;
use tollgate_protocol::ErrorReply;

use self::buffer_usage::BufferUsage;
use self::forwarding::{Closing, new_forwarder};
use crate::cluster::LinkRequest;
use crate::commands::NextStep;
use crate::connection_handle::{ConnectionHandle, Port};
use crate::outbox::Outbox;
use crate::session::Session;
use crate::worker::{READ_BYTES, WorkerBuffers};

/// On a full node, a connection with more unfinished input than this is closed.
const MAX_INPUT_BYTES_WHEN_FULL: usize = 2 * READ_BYTES;
const NODE_FULL: &str = "Protocol error: too much unfinished input on this node; try again later";
/// A worker frees its reply buffer if a large reply has grown it past this.
const MAX_KEPT_REPLY_BYTES: usize = 16 * READ_BYTES;

/// How long a connection may leave its replies unread, whether or not it goes on writing.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a client has for the TLS handshake, and then again to give the password.
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
/// A closing connection discards input until it has paused for this long.
const LINGER_IDLE_TIMEOUT: Duration = Duration::from_millis(50);
/// The longest that it goes on discarding.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a client of a stopping forwarding port has to read its last replies. A balancer that
/// sees the end of the stream may reset the client's connection, which can lose them.
const LAST_READ_TIME: Duration = Duration::from_millis(100);
const DISCARD_BUFFER_BYTES: usize = 4096;

pub(crate) struct Connection<'a, S> {
    stream: S,
    handle: &'a ConnectionHandle,
    session: Session,
    /// What has been read and not yet run.
    pending_input: BytesMut,
    /// Whether `pending_input` may hold whole requests. They are run before more is read.
    has_backlog: bool,
    outbox: Outbox,
    stall_timer: Option<Pin<Box<Sleep>>>,
    auth_timer: Option<Pin<Box<Sleep>>>,
    buffer_usage: BufferUsage<'a>,
    closing: Option<Box<Closing>>,
}

impl<'a, S: Stream + 'static> Connection<'a, S> {
    pub(crate) fn new(stream: S, handle: &'a ConnectionHandle) -> Self {
        let forwarder = match handle.port {
            Port::Main => None,
            Port::Forwarding => Some(Box::new(new_forwarder(handle))),
        };
        let session = Session::new(&handle.node.access, forwarder);
        let auth_timer = if session.is_authenticated() {
            None
        } else {
            Some(Box::pin(sleep(HANDSHAKE_TIMEOUT)))
        };
        Connection {
            stream,
            handle,
            session,
            pending_input: BytesMut::new(),
            has_backlog: false,
            outbox: Outbox::default(),
            stall_timer: None,
            auth_timer,
            buffer_usage: BufferUsage::new(&handle.node),
            closing: None,
        }
    }

    pub(crate) async fn serve(mut self) -> io::Result<()> {
        poll_fn(|cx| {
            self.handle.client.waker.get_or_init(|| cx.waker().clone());
            Poll::Ready(())
        })
        .await;
        loop {
            match poll_fn(|cx| self.poll_turns(cx)).await? {
                NextStep::Read | NextStep::Yield => tokio::task::yield_now().await,
                NextStep::AwaitReply(reply) => {
                    self.finish_forwarded().await?;
                    let reply = reply.await;
                    self.push_reply(&reply);
                }
                NextStep::AwaitForwarded => self.finish_forwarded().await?,
                // Rare futures are boxed, so that every connection's task stays small.
                NextStep::AwaitRoute(rerouted) => Box::pin(self.hold(rerouted)).await?,
                NextStep::BecomePeerLink(peer) => return self.into_peer_link(peer),
                NextStep::Close => return self.close().await,
            }
        }
    }

    /// Takes turns until the socket must be waited for, or the other connections are due a turn.
    fn poll_turns(&mut self, cx: &mut Context) -> Poll<io::Result<NextStep>> {
        let handle = self.handle;
        loop {
            self.drain_outbox(cx)?;
            if !self.has_backlog && handle.node.is_stopping() {
                return Poll::Ready(Ok(NextStep::Close));
            }
            if !self.session.follow_accounts(&handle.node.access) {
                return Poll::Ready(Ok(NextStep::Close));
            }
            self.check_auth_timer(cx)?;
            if self.session.forwarder().is_some()
                && let NextStep::Close = ready!(self.poll_forwarding(cx))?
            {
                return Poll::Ready(Ok(NextStep::Close));
            }
            if self.has_too_many_unread_replies() {
                return self.poll_stall_timer(cx);
            }

            let mut buffers = handle.worker().buffers.lock();
            let mut read_len = 0;
            if !self.has_backlog {
                read_len = match self.poll_read(cx, &mut buffers.input)? {
                    Poll::Pending if self.poll_quiet(cx).is_ready() => {
                        return Poll::Ready(Ok(NextStep::Close));
                    }
                    Poll::Pending => return self.poll_stall_timer(cx),
                    Poll::Ready(0) => return Poll::Ready(Ok(NextStep::Close)),
                    Poll::Ready(len) => len,
                };
            }
            let next = self.take_turn(cx, &mut buffers, read_len)?;
            // After a full read the client probably has more, and must not starve the others.
            if read_len == READ_BYTES || !matches!(next, NextStep::Read) {
                return Poll::Ready(Ok(next));
            }
        }
    }

    /// Runs the pending input and the `read_len` bytes just read, and sends the replies.
    fn take_turn(
        &mut self,
        cx: &mut Context,
        buffers: &mut WorkerBuffers,
        read_len: usize,
    ) -> io::Result<NextStep> {
        let started = Instant::now();
        buffers.replies.bytes.clear();
        let mut next = self.run_session(buffers, read_len);
        self.has_backlog = !matches!(next, NextStep::Read);
        if self.input_bytes() > MAX_INPUT_BYTES_WHEN_FULL
            && self.buffer_usage.has_no_room_for_input()
        {
            buffers.replies.error(&ErrorReply::generic(NODE_FULL));
            next = NextStep::Close;
        }
        let reply_bytes = &mut buffers.replies.bytes;
        if let Some(forwarder) = self.session.forwarder() {
            forwarder.end_turn(reply_bytes);
            if let Some(closing) = &mut self.closing {
                closing.note_input();
            }
        } else {
            self.outbox.send(cx, &mut self.stream, reply_bytes)?;
        }
        buffers.turn_latency.record(started.elapsed());
        if reply_bytes.capacity() > MAX_KEPT_REPLY_BYTES {
            *reply_bytes = Vec::new();
        }
        self.update_buffer_usage();
        Ok(next)
    }

    /// Leaves whatever was not run in `pending_input`.
    #[inline]
    fn run_session(&mut self, buffers: &mut WorkerBuffers, read_len: usize) -> NextStep {
        let just_read = &buffers.input[..read_len];
        // Usually nothing is pending, and the requests run from the worker's buffer without a copy.
        let has_pending = !self.pending_input.is_empty();
        let input = if has_pending {
            self.pending_input.extend_from_slice(just_read);
            &self.pending_input
        } else {
            just_read
        };
        let progress = self.session.run(
            self.handle,
            input,
            buffers.view.as_deref(),
            &mut buffers.batch,
            &mut buffers.replies,
        );
        if has_pending {
            self.pending_input.advance(progress.consumed);
            if progress.consumed > 0 && matches!(progress.next, NextStep::Read) {
                // A small remainder must not keep the buffer of a large request alive.
                self.pending_input = BytesMut::from(&self.pending_input[..]);
            }
        } else {
            let unused = &just_read[progress.consumed..];
            self.pending_input.extend_from_slice(unused);
        }
        progress.next
    }

    /// Returns how many bytes were read, which is 0 at the end of the stream.
    #[inline]
    fn poll_read(&mut self, cx: &mut Context, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        ready!(Pin::new(&mut self.stream).poll_read(cx, &mut buffer))?;
        Poll::Ready(Ok(buffer.filled().len()))
    }

    #[inline]
    fn drain_outbox(&mut self, cx: &mut Context) -> io::Result<()> {
        if self.outbox.is_empty() {
            return Ok(());
        }
        let wrote_any = self.outbox.drain(cx, &mut self.stream)?;
        if wrote_any || self.outbox.is_empty() {
            self.stall_timer = None;
            self.update_buffer_usage();
        }
        Ok(())
    }

    /// Fails if the client has not given the password in time.
    #[inline]
    fn check_auth_timer(&mut self, cx: &mut Context) -> io::Result<()> {
        let Some(timer) = &mut self.auth_timer else {
            return Ok(());
        };
        if self.session.is_authenticated() {
            self.auth_timer = None;
        } else if timer.as_mut().poll(cx).is_ready() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        Ok(())
    }

    /// Stays pending, unless the client has left its replies unread for too long. Then it fails.
    #[inline]
    fn poll_stall_timer<T>(&mut self, cx: &mut Context) -> Poll<io::Result<T>> {
        if self.outbox.is_empty() {
            return Poll::Pending;
        }
        let timer = self
            .stall_timer
            .get_or_insert_with(|| Box::pin(sleep(STALL_TIMEOUT)));
        ready!(timer.as_mut().poll(cx));
        let peer = self.handle.client.peer_address;
        tracing::warn!(%peer, "closing a connection that does not read its replies");
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    #[inline]
    fn has_too_many_unread_replies(&self) -> bool {
        if self.outbox.is_empty() {
            return false;
        }
        let share = self.buffer_usage.share_for_replies();
        self.outbox.buffered_bytes() >= self.session.max_unread_bytes().min(share)
    }

    /// The memory held by requests that have not run.
    #[inline]
    fn input_bytes(&self) -> usize {
        self.pending_input.len() + self.session.queued_bytes()
    }

    #[inline]
    fn update_buffer_usage(&mut self) {
        let mut reply_bytes = self.outbox.buffered_bytes();
        if let Some(forwarder) = self.session.forwarder() {
            reply_bytes += forwarder.buffered_bytes();
        }
        self.buffer_usage.set(self.input_bytes(), reply_bytes);
    }

    /// Hands the stream to the cluster's thread.
    fn into_peer_link(self, peer: LinkRequest) -> io::Result<()> {
        // A peer sends nothing more until it has read the greeting, so the buffers must be empty.
        let is_idle = self.pending_input.is_empty() && self.outbox.is_empty();
        match &self.handle.node.cluster {
            Some(cluster) if is_idle => {
                cluster.accept_link(peer, Box::new(self.stream));
                Ok(())
            }
            Some(_) | None => Err(io::ErrorKind::InvalidData.into()),
        }
    }

    /// Sends the last replies, and closes the stream.
    async fn close(mut self) -> io::Result<()> {
        // Requests that will never run are freed now, since closing can take a while.
        self.pending_input = BytesMut::new();
        self.finish_forwarded().await?;
        self.release_held_back_replies();
        self.session = Session::new(&self.handle.node.access, None);
        self.update_buffer_usage();

        let mut discarded = vec![0; DISCARD_BUFFER_BYTES];
        poll_fn(|cx| self.poll_last_replies(cx, &mut discarded)).await?;
        if self.closing.is_some() {
            sleep(LAST_READ_TIME).await;
        }
        timeout(LINGER_TIMEOUT, self.linger(&mut discarded)).await?
    }

    fn poll_last_replies(
        &mut self,
        cx: &mut Context,
        discarded: &mut [u8],
    ) -> Poll<io::Result<()>> {
        self.drain_outbox(cx)?;
        if self.outbox.is_empty() {
            return Poll::Ready(Ok(()));
        }
        // The client may be unable to read until it has finished writing.
        if let Poll::Ready(1..) = self.poll_read(cx, discarded)? {
            cx.waker().wake_by_ref();
        }
        self.poll_stall_timer(cx)
    }

    /// Closing a socket with unread input resets it, which can lose the last replies.
    /// So this shuts down the writing half, and discards input until it pauses or ends.
    async fn linger(&mut self, discarded: &mut [u8]) -> io::Result<()> {
        self.stream.shutdown().await?;
        while let Ok(read) = timeout(LINGER_IDLE_TIMEOUT, self.stream.read(discarded)).await {
            if read? == 0 {
                break;
            }
        }
        Ok(())
    }
}
