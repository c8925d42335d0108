//! Turns one connection's bytes into commands, and runs them in order.

use tollgate_protocol::{MAX_REQUEST_BYTES, Replies, Scanner};

use crate::batch::Batch;
use crate::clients::Seat;
use crate::commands::Call;
use crate::connection::MAX_UNREAD_BYTES;

/// A turn ends once it has this much to send, however much input is left.
const TURN_REPLY_BYTES: usize = 32 << 10;

/// What a connection does after a turn.
#[derive(Default)]
pub(crate) enum Next {
    /// Every whole request has been answered.
    #[default]
    Read,
    /// There is more to run, after the other connections have had a turn.
    Resume,
    Close,
}

pub(crate) struct Session {
    scanner: Scanner,
}

impl Session {
    pub(crate) fn new(_seat: &Seat) -> Session {
        Session { scanner: Scanner::default() }
    }

    pub(crate) fn held_bytes(&self) -> usize {
        0
    }

    pub(crate) fn max_unread_bytes(&self) -> usize {
        MAX_UNREAD_BYTES
    }

    /// Runs requests from the start of `input`, and gives how many bytes they took.
    pub(crate) fn run(
        &mut self,
        seat: &Seat,
        input: &[u8],
        batch: &mut Batch,
        out: &mut Replies,
    ) -> (usize, Next) {
        let node = &*seat.node;
        let tally = &node.workers[seat.worker].tally;
        let mut call = Call { node, batch, out, now: node.clock.now(), next: Next::Read };
        let (mut used, mut commands) = (0, 0);
        while matches!(call.next, Next::Read) {
            if call.out.bytes.len() >= TURN_REPLY_BYTES {
                call.next = Next::Resume;
                break;
            }
            if !self.scanner.is_midway()
                && let Some((key, len)) = call.batch.find_repeat(&input[used..])
            {
                used += len;
                commands += 1;
                call.decide(key);
                continue;
            }
            match self.scanner.scan(&input[used..], MAX_REQUEST_BYTES) {
                Ok(Some((args, len))) => {
                    used += len;
                    if !args.is_empty() {
                        commands += 1;
                        call.dispatch(args);
                    }
                }
                Ok(None) => break,
                Err(error) => {
                    call.settle();
                    call.out.error(format_args!("ERR Protocol error: {error}"));
                    call.next = Next::Close;
                }
            }
        }
        call.settle();
        self.scanner.shrink();
        tally.commands.add(commands);
        (used, call.next)
    }
}
