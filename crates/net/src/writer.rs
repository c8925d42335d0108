//! The writing side of a connection whose task also reads, in a `select!` loop.

use std::future::pending;
use std::io;

use bytes::{Buf, BytesMut};
use tokio::io::{AsyncWrite, AsyncWriteExt};

/// Writes a buffer one step at a time, and flushes when it is empty, since TLS may hold bytes back.
pub struct StepWriter<W> {
    writer: W,
    needs_flush: bool,
}

impl<W: AsyncWrite + Unpin> StepWriter<W> {
    /// A writer with nothing to flush.
    pub fn new(writer: W) -> StepWriter<W> {
        StepWriter {
            writer,
            needs_flush: false,
        }
    }

    /// Writes the start of `output` and removes it, or else flushes. With neither to do, it never
    /// returns. It is safe to cancel.
    pub async fn write_or_flush(&mut self, output: &mut BytesMut) -> io::Result<()> {
        if !output.is_empty() {
            let written = self.writer.write(output).await?;
            output.advance(written);
            self.needs_flush = true;
        } else if self.needs_flush {
            self.writer.flush().await?;
            self.needs_flush = false;
        } else {
            pending::<()>().await;
        }
        Ok(())
    }
}
