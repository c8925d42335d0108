//! Moves bytes between a socket and its session, within the limits on buffers.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadBuf};
use tokio::time::{Sleep, sleep, timeout};
use tollgate_cluster::IncarnationId;
use tollgate_net::Stream;

use crate::clients::Seat;
use crate::outbox::Outbox;
use crate::session::{Next, Session};
use crate::worker::{Desk, READ_BYTES};

/// Past this in all, no connection may add to what it holds beyond one turn's worth.
const MAX_BUFFERED_BYTES: usize = 128 << 20;
/// How long a connection with unread replies may neither read nor write.
const STALL: Duration = Duration::from_secs(30);
/// How long a client has for the TLS handshake, and then to give the password.
pub(crate) const HANDSHAKE: Duration = Duration::from_secs(60);
/// Closing a socket with unread input resets it, which can lose the last replies. So input is
/// discarded until it has paused for the first of these, or for the second in all.
const LINGER: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(2));

pub(crate) struct Connection<'a, S> {
    stream: S,
    seat: &'a Seat,
    session: Session,
    /// What has been read and not yet run.
    input: BytesMut,
    /// Whether `input` may hold whole requests.
    behind: bool,
    outbox: Outbox,
    stall: Option<Pin<Box<Sleep>>>,
    login: Option<Pin<Box<Sleep>>>,
    share: Share<'a>,
}

/// A connection's share of the node's buffered bytes.
struct Share<'a> {
    total: &'a AtomicUsize,
    bytes: usize,
}

impl<'a, S: Stream + 'static> Connection<'a, S> {
    pub(crate) fn new(stream: S, seat: &'a Seat) -> Self {
        let (session, input, outbox) = (Session::new(seat), BytesMut::new(), Outbox::default());
        let login = (!session.is_authenticated()).then(|| Box::pin(sleep(HANDSHAKE)));
        Connection {
            stream,
            seat,
            session,
            input,
            behind: false,
            outbox,
            stall: None,
            login,
            share: Share {
                total: &seat.node.buffered_bytes,
                bytes: 0,
            },
        }
    }

    pub(crate) async fn serve(mut self) -> io::Result<()> {
        let _ = self
            .seat
            .client
            .waker
            .set(poll_fn(|cx| Poll::Ready(cx.waker().clone())).await);
        loop {
            match poll_fn(|cx| self.poll_turns(cx)).await? {
                Next::Wait(reply) => self.outbox.push(&reply.await),
                Next::Read | Next::Resume => tokio::task::yield_now().await,
                Next::Hold(rerouted) => rerouted.await,
                Next::Link(peer) => return self.into_link(peer),
                Next::Close => return self.close().await,
            }
        }
    }

    /// Takes turns until the socket must be waited for, or the other connections have to get one.
    fn poll_turns(&mut self, cx: &mut Context) -> Poll<io::Result<Next>> {
        let node = &self.seat.node;
        loop {
            self.drain(cx)?;
            if !self.behind && node.stopping.load(SeqCst) {
                return Poll::Ready(Ok(Next::Close));
            }
            if self.session.is_authenticated() {
                self.login = None;
            } else if self
                .login
                .as_mut()
                .is_some_and(|login| login.as_mut().poll(cx).is_ready())
            {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            if self.is_congested() {
                return self.poll_stall(cx);
            }
            let desk = &mut *node.workers[self.seat.worker].desk.lock();
            let mut read = 0;
            if !self.behind {
                let mut buffer = ReadBuf::new(&mut desk.input);
                if Pin::new(&mut self.stream)
                    .poll_read(cx, &mut buffer)?
                    .is_pending()
                {
                    return self.poll_stall(cx);
                }
                read = buffer.filled().len();
                if read == 0 {
                    return Poll::Ready(Ok(Next::Close));
                }
            }
            self.stall = None;
            let next = self.turn(cx, desk, read)?;
            if read == READ_BYTES || !matches!(next, Next::Read) {
                return Poll::Ready(Ok(next));
            }
        }
    }

    /// Runs the requests in the input and the `read` bytes on the desk, and sends their replies.
    fn turn(&mut self, cx: &mut Context, desk: &mut Desk, read: usize) -> io::Result<Next> {
        let Desk {
            input,
            replies,
            batch,
            view,
            latency,
        } = desk;
        let started = Instant::now();
        let fresh = &input[..read];
        replies.bytes.clear();
        let mut next;
        if self.input.is_empty() {
            let used;
            (used, next) = self
                .session
                .run(self.seat, fresh, view.as_deref(), batch, replies);
            self.input.extend_from_slice(&fresh[used..]);
        } else {
            self.input.extend_from_slice(fresh);
            let used;
            (used, next) =
                self.session
                    .run(self.seat, &self.input, view.as_deref(), batch, replies);
            self.input.advance(used);
            if used > 0 && matches!(next, Next::Read) {
                // A small remainder must not keep the buffer of a large request alive.
                self.input = BytesMut::from(&self.input[..]);
            }
        }
        self.behind = !matches!(next, Next::Read);
        if self.session.held_bytes() + self.input.len() > 2 * READ_BYTES && self.node_is_full() {
            replies.error(
                "ERR Protocol error: too much unfinished input on this node; try again later",
            );
            next = Next::Close;
        }
        self.outbox.send(cx, &mut self.stream, &replies.bytes)?;
        latency.record(started.elapsed());
        if replies.bytes.capacity() > 16 * READ_BYTES {
            replies.bytes = Vec::new();
        }
        self.count_bytes();
        Ok(next)
    }

    #[inline]
    fn drain(&mut self, cx: &mut Context) -> io::Result<()> {
        if !self.outbox.is_empty() && self.outbox.drain(cx, &mut self.stream)? {
            self.stall = None;
            self.count_bytes();
        }
        Ok(())
    }

    fn node_is_full(&self) -> bool {
        self.seat.node.buffered_bytes.load(Relaxed) > MAX_BUFFERED_BYTES
    }

    #[inline]
    fn is_congested(&self) -> bool {
        !self.outbox.is_empty()
            && (self.outbox.bytes() >= self.session.max_unread_bytes() || self.node_is_full())
    }

    #[inline]
    fn count_bytes(&mut self) {
        self.share
            .set(self.input.len() + self.outbox.bytes() + self.session.held_bytes());
    }

    /// Waits, but not for ever if there are replies that the client is not taking.
    #[inline]
    fn poll_stall<T>(&mut self, cx: &mut Context) -> Poll<io::Result<T>> {
        if self.outbox.is_empty() {
            return Poll::Pending;
        }
        ready!(
            self.stall
                .get_or_insert_with(|| Box::pin(sleep(STALL)))
                .as_mut()
                .poll(cx)
        );
        tracing::warn!(peer = %self.seat.client.peer, "closing a connection that does not read its replies");
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    /// A peer sends nothing more until it has read its greeting, so the buffers must be empty.
    fn into_link(self, peer: IncarnationId) -> io::Result<()> {
        let cluster = self
            .seat
            .node
            .cluster
            .as_ref()
            .filter(|_| self.input.is_empty() && self.outbox.is_empty());
        let cluster = cluster.ok_or(io::ErrorKind::InvalidData)?;
        cluster.accept_link(peer, Box::new(self.stream));
        Ok(())
    }

    async fn close(mut self) -> io::Result<()> {
        (self.input, self.session) = (BytesMut::new(), Session::new(self.seat));
        self.count_bytes();
        let mut discarded = vec![0; 4096];
        poll_fn(|cx| {
            self.drain(cx)?;
            if self.outbox.is_empty() {
                return Poll::Ready(Ok(()));
            }
            // The client may be unable to read until it has finished writing.
            let mut buffer = ReadBuf::new(&mut discarded);
            if Pin::new(&mut self.stream)
                .poll_read(cx, &mut buffer)?
                .is_ready()
                && !buffer.filled().is_empty()
            {
                cx.waker().wake_by_ref();
            }
            self.poll_stall(cx)
        })
        .await?;
        let linger = async {
            self.stream.shutdown().await?;
            while timeout(LINGER.0, self.stream.read(&mut discarded))
                .await
                .unwrap_or(Ok(0))?
                > 0
            {}
            Ok(())
        };
        timeout(LINGER.1, linger).await?
    }
}

impl Share<'_> {
    #[inline]
    fn set(&mut self, bytes: usize) {
        if bytes != self.bytes {
            self.total
                .fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
            self.bytes = bytes;
        }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.set(0);
    }
}
