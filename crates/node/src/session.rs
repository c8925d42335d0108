//! Turns one connection's bytes into commands, and runs them in order.

use std::pin::Pin;

use tollgate_cluster::IncarnationId;
use tollgate_protocol::{MAX_REQUEST_BYTES, Replies, RespVersion, Scanner};

use crate::batch::Batch;
use crate::clients::Seat;
use crate::cluster::View;
use crate::commands::{Call, Transaction};

/// A turn ends once it has this much to send, however much input is left.
const TURN_REPLY_BYTES: usize = 32 << 10;
/// Past this, a connection is not read until it takes some replies. It is large because some
/// clients write a whole pipeline before they read.
pub(crate) const MAX_UNREAD_BYTES: usize = 32 << 20;
/// The limit on a request, and on unread replies, until the password has been given.
const UNAUTHENTICATED_BYTES: usize = 16 << 10;

/// What a connection does after a turn.
pub(crate) enum Next {
    /// Every whole request has been answered.
    Read,
    /// There is more to run, after the other connections have had a turn.
    Resume,
    /// Waits, sends the bytes that this gives, and resumes.
    Wait(Pin<Box<dyn Future<Output = Vec<u8>> + Send>>),
    /// Waits, and resumes with the request that it had got to.
    Hold(Pin<Box<dyn Future<Output = ()> + Send>>),
    /// The connection is a link from this peer, and no longer speaks RESP.
    Link(IncarnationId),
    Close,
}

/// What earlier commands have set on a connection.
pub(crate) struct Settings {
    pub(crate) authenticated: bool,
    pub(crate) transaction: Option<Transaction>,
}

impl Settings {
    pub(crate) fn new(seat: &Seat) -> Settings {
        Settings {
            authenticated: seat.node.config.password.is_none(),
            transaction: None,
        }
    }
}

pub(crate) struct Session {
    scanner: Scanner,
    version: RespVersion,
    settings: Settings,
}

impl Session {
    pub(crate) fn new(seat: &Seat) -> Session {
        Session {
            scanner: Scanner::default(),
            version: RespVersion::default(),
            settings: Settings::new(seat),
        }
    }

    pub(crate) fn is_authenticated(&self) -> bool {
        self.settings.authenticated
    }

    /// The memory that queued commands hold.
    pub(crate) fn held_bytes(&self) -> usize {
        self.settings
            .transaction
            .as_ref()
            .map_or(0, Transaction::bytes)
    }

    pub(crate) fn max_unread_bytes(&self) -> usize {
        if self.settings.authenticated {
            MAX_UNREAD_BYTES
        } else {
            UNAUTHENTICATED_BYTES
        }
    }

    /// Runs requests from the start of `input`, and gives how many bytes they took.
    pub(crate) fn run(
        &mut self,
        seat: &Seat,
        input: &[u8],
        view: Option<&View>,
        batch: &mut Batch,
        out: &mut Replies,
    ) -> (usize, Next) {
        let (node, settings) = (&*seat.node, &mut self.settings);
        out.version = self.version;
        let mut call = Call {
            node,
            seat,
            view,
            settings,
            batch,
            out,
            now: node.clock.now(),
            next: Next::Read,
        };
        let (mut used, mut commands) = (0, 0);
        while matches!(call.next, Next::Read) {
            let (
                rest,
                Settings {
                    authenticated,
                    transaction,
                },
            ) = (&input[used..], &*call.settings);
            if call.out.bytes.len() >= TURN_REPLY_BYTES {
                call.next = Next::Resume;
            } else if *authenticated
                && transaction.is_none()
                && !self.scanner.is_mid_request()
                && let Some((key, len)) = call.batch.find_repeat(rest)
                && call.is_here(key)
            {
                used += len;
                commands += 1;
                call.decide(key);
            } else {
                match self.scanner.scan(
                    rest,
                    if *authenticated {
                        MAX_REQUEST_BYTES
                    } else {
                        UNAUTHENTICATED_BYTES
                    },
                ) {
                    Ok(Some((args, len))) => {
                        if !args.is_empty() {
                            call.dispatch(args, &rest[..len]);
                        }
                        if !matches!(call.next, Next::Hold(_)) {
                            used += len;
                            commands += u64::from(!args.is_empty());
                        }
                    }
                    Ok(None) => break,
                    Err(error) => {
                        call.refuse(format!("Protocol error: {error}").into());
                        call.next = Next::Close;
                    }
                }
            }
        }
        call.settle();
        self.scanner.shrink();
        self.version = call.out.version;
        seat.tally().commands.add(commands);
        (used, call.next)
    }
}
