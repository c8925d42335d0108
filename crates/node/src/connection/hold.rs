//! A connection on the main port whose next command is held for a hand-over.
//!
//! Replies go in order, so the commands behind it can be answered only after it. It is therefore
//! redirected once it keeps them waiting. Every cluster client follows a redirect, whereas many
//! would pass `TRYAGAIN` to their caller.

use std::future::poll_fn;
use std::io;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::timeout;
use tollgate_net::Stream;

use super::Connection;
use crate::commands::has_unheld_request;
use crate::worker::READ_BYTES;

/// How long other commands may wait. Tollgate's client has a deadline of 50 ms by default.
const MAX_BLOCKING_TIME: Duration = Duration::from_millis(20);
/// How much input is read to see what waits. Beyond it, something is assumed to.
const MAX_LOOKAHEAD_BYTES: usize = 16 * READ_BYTES;

impl<S: Stream + 'static> Connection<'_, S> {
    /// Returns when the held command should be run again, or redirected.
    pub(super) async fn hold(&mut self, mut rerouted: impl Future + Unpin) -> io::Result<()> {
        let mut checked_bytes = 0;
        while timeout(MAX_BLOCKING_TIME, &mut rerouted).await.is_err() {
            let has_read_all = poll_fn(|cx| Poll::Ready(self.read_ahead(cx))).await?;
            let buffers = self.handle.worker().buffers.lock();
            let view = buffers.view.as_deref().expect("only a cluster holds");
            let has_news = self.pending_input.len() > checked_bytes;
            checked_bytes = self.pending_input.len();
            let blocks_others =
                !has_read_all || (has_news && has_unheld_request(view, &self.pending_input));
            if blocks_others && view.has_owners() {
                self.session.redirect_held_commands();
                break;
            }
        }
        Ok(())
    }

    /// Returns whether there was room for all that the client has sent.
    fn read_ahead(&mut self, cx: &mut Context) -> io::Result<bool> {
        self.drain_outbox(cx)?;
        let mut buffers = self.handle.worker().buffers.lock();
        while self.pending_input.len() < MAX_LOOKAHEAD_BYTES && !self.buffer_usage.is_node_full() {
            let Poll::Ready(len @ 1..) = self.poll_read(cx, &mut buffers.input)? else {
                return Ok(true);
            };
            self.pending_input.extend_from_slice(&buffers.input[..len]);
            self.update_buffer_usage();
        }
        Ok(false)
    }
}
