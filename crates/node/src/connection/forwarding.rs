//! What a connection on the forwarding port does between its turns, and how it ends at a stop.
//!
//! A client that loses its connection sends the unanswered commands again. That is exact if none of
//! them has run. But some clients send a whole pipeline again, so the connection should end between
//! two pipelines. It holds its replies back until the client has stopped writing, and then sends
//! them all.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep};
use tollgate_net::Stream;

use super::Connection;
use crate::commands::NextStep;
use crate::connection_handle::ConnectionHandle;
use crate::forward::{Forwarder, Owners};

/// A client that has sent nothing for this long is taken to have written its whole pipeline.
const QUIET_PERIOD: Duration = Duration::from_millis(50);
/// The longest that a closing connection waits for that.
const MAX_CLOSING_TIME: Duration = Duration::from_millis(500);
/// Replies beyond this are not held back.
const MAX_HELD_BACK_BYTES: usize = 1 << 20;

/// A connection that waits for the right moment to end.
pub(super) struct Closing {
    deadline: Instant,
    quiet_timer: Pin<Box<Sleep>>,
    held_back: Vec<u8>,
}

impl Closing {
    fn start() -> Box<Closing> {
        Box::new(Closing {
            deadline: Instant::now() + MAX_CLOSING_TIME,
            quiet_timer: Box::pin(sleep(QUIET_PERIOD)),
            held_back: Vec::new(),
        })
    }

    pub(super) fn note_input(&mut self) {
        self.quiet_timer
            .as_mut()
            .reset(Instant::now() + QUIET_PERIOD);
    }
}

pub(super) fn new_forwarder(handle: &ConnectionHandle) -> Forwarder {
    let node = handle.node.clone();
    let worker_index = handle.worker_index;
    let current_view = move || {
        let view = node.workers[worker_index].buffers.lock().view.clone();
        view.expect("only a node in a cluster forwards")
    };
    Forwarder::new(Owners {
        links: handle.worker().links.clone(),
        access: handle.node.access.clone(),
        current_view: Arc::new(current_view),
    })
}

impl<S: Stream + 'static> Connection<'_, S> {
    /// Passes commands and replies on. It is ready with `Read` if a turn may be taken.
    pub(super) fn poll_forwarding(&mut self, cx: &mut Context) -> Poll<io::Result<NextStep>> {
        if self.closing.is_none() && self.handle.node.is_forward_port_closed() {
            self.closing = Some(Closing::start());
        }
        self.pass_replies_on(cx)?;
        if let Some(closing) = &self.closing
            && Instant::now() >= closing.deadline
        {
            return Poll::Ready(Ok(NextStep::Close));
        }
        if let Some(forwarder) = self.session.forwarder()
            && !forwarder.is_idle()
            && (forwarder.is_full() || self.buffer_usage.is_node_full())
        {
            return self.poll_stall_timer(cx);
        }
        Poll::Ready(Ok(NextStep::Read))
    }

    /// Call it when there is nothing to read. It is ready once a closing connection is quiet.
    pub(super) fn poll_quiet(&mut self, cx: &mut Context) -> Poll<()> {
        let Some(closing) = &mut self.closing else {
            return Poll::Pending;
        };
        ready!(closing.quiet_timer.as_mut().poll(cx));
        Poll::Ready(())
    }

    /// Waits until every forwarded command has its reply.
    pub(super) async fn finish_forwarded(&mut self) -> io::Result<()> {
        poll_fn(|cx| {
            self.drain_outbox(cx)?;
            self.pass_replies_on(cx)?;
            match self.session.forwarder() {
                Some(forwarder) if !forwarder.is_idle() => Poll::Pending,
                Some(_) | None => Poll::Ready(Ok(())),
            }
        })
        .await
    }

    /// Sends a reply that comes after all that were forwarded.
    pub(super) fn push_reply(&mut self, reply: &[u8]) {
        match &mut self.closing {
            Some(closing) => closing.held_back.extend_from_slice(reply),
            None => self.outbox.push(reply),
        }
    }

    pub(super) fn release_held_back_replies(&mut self) {
        if let Some(closing) = &mut self.closing {
            self.outbox.push(&std::mem::take(&mut closing.held_back));
        }
    }

    fn pass_replies_on(&mut self, cx: &mut Context) -> io::Result<()> {
        let Some(forwarder) = self.session.forwarder() else {
            return Ok(());
        };
        let mut replies = forwarder.poll_replies(cx);
        if let Some(closing) = &mut self.closing {
            closing.held_back.append(&mut replies);
            if closing.held_back.len() > MAX_HELD_BACK_BYTES {
                replies = std::mem::take(&mut closing.held_back);
            }
        }
        self.outbox.send(cx, &mut self.stream, &replies)?;
        self.update_buffer_usage();
        Ok(())
    }
}
