//! Turns one connection's bytes into commands, and runs them in order.

use tollgate_protocol::{MAX_REQUEST_BYTES, Replies, RespVersion, Scanner, TemplateMatch};

use crate::access::Access;
use crate::batch::Batch;
use crate::cluster::View;
use crate::commands::{Call, ConnectionState, MAX_UNREAD_BYTES, NextStep, dispatch};
use crate::connection_handle::ConnectionHandle;

/// A turn ends once it has this much to send, however much input is left.
const MAX_TURN_REPLY_BYTES: usize = 32 << 10;
/// The limit on a request, and on unread replies, until the password has been given.
const MAX_UNAUTHENTICATED_BYTES: usize = 16 << 10;

pub(crate) struct Session {
    scanner: Scanner,
    version: RespVersion,
    state: ConnectionState,
}

/// How far [`Session::run`] got.
pub(crate) struct Progress {
    /// How many bytes of the input have been run.
    pub(crate) consumed: usize,
    pub(crate) next: NextStep,
}

impl Session {
    pub(crate) fn new(access: &Access) -> Session {
        Session {
            scanner: Scanner::default(),
            version: RespVersion::default(),
            state: ConnectionState::new(access),
        }
    }

    pub(crate) fn is_authenticated(&self) -> bool {
        self.state.is_authenticated()
    }

    /// Applies any change of the accounts. Returns false if the connection's user has been removed.
    #[inline]
    pub(crate) fn follow_accounts(&mut self, access: &Access) -> bool {
        self.state.follow_accounts(access)
    }

    /// The memory held by commands that wait for `EXEC`.
    pub(crate) fn queued_bytes(&self) -> usize {
        match &self.state.transaction {
            Some(transaction) => transaction.queued_bytes(),
            None => 0,
        }
    }

    pub(crate) fn max_unread_bytes(&self) -> usize {
        if self.state.is_authenticated() {
            MAX_UNREAD_BYTES
        } else {
            MAX_UNAUTHENTICATED_BYTES
        }
    }

    /// Runs requests from the start of `input`, and writes their replies to `out`.
    pub(crate) fn run(
        &mut self,
        connection: &ConnectionHandle,
        input: &[u8],
        view: Option<&View>,
        batch: &mut Batch,
        out: &mut Replies,
    ) -> Progress {
        out.version = self.version;
        let mut call = Call {
            node: &connection.node,
            client: &connection.client,
            stats: &connection.worker().stats,
            view,
            state: &mut self.state,
            batch,
            out,
            now: connection.node.clock.now(),
            next: NextStep::Read,
        };
        let consumed = run_requests(&mut call, &mut self.scanner, input);
        call.flush_batch();
        self.scanner.shrink();
        self.version = call.out.version;
        Progress {
            consumed,
            next: call.next,
        }
    }
}

/// Runs requests until no whole one is left or `call.next` changes. Returns the bytes consumed.
#[inline]
fn run_requests(call: &mut Call, scanner: &mut Scanner, input: &[u8]) -> usize {
    let mut rest = input;
    let mut command_count = 0;
    while matches!(call.next, NextStep::Read) {
        if call.out.bytes.len() >= MAX_TURN_REPLY_BYTES {
            call.next = NextStep::Yield;
            break;
        }
        if let Some(repeat) = match_repeat(call, scanner, rest) {
            call.add_to_batch(repeat.key);
            command_count += 1;
            rest = &rest[repeat.len..];
            continue;
        }
        let (args, len) = match scanner.scan(rest, max_request_bytes(call.state)) {
            Ok(Some(request)) => request,
            Ok(None) => break,
            Err(error) => {
                call.reply_error(&error.into());
                call.next = NextStep::Close;
                break;
            }
        };
        if !args.is_empty() {
            dispatch(call, args, &rest[..len]);
            if matches!(call.next, NextStep::AwaitRoute(_)) {
                // The request stays in the input, to be run again.
                break;
            }
            command_count += 1;
        }
        rest = &rest[len..];
    }
    call.stats.commands.add(command_count);
    input.len() - rest.len()
}

/// The fast path: a request that repeats the worker's last decision on another key.
///
/// It skips scanning, parsing and `dispatch`, so it applies only where they would do no more than
/// add the request to the batch.
#[inline]
fn match_repeat<'a>(call: &Call, scanner: &Scanner, input: &'a [u8]) -> Option<TemplateMatch<'a>> {
    if call.state.transaction.is_some() || scanner.is_mid_request() {
        return None;
    }
    let repeat = call.batch.match_repeat(input)?;
    if !call.state.may_decide(repeat.key) || !call.serves_key(repeat.key) {
        return None;
    }
    Some(repeat)
}

#[inline]
fn max_request_bytes(state: &ConnectionState) -> usize {
    if state.is_authenticated() {
        MAX_REQUEST_BYTES
    } else {
        MAX_UNAUTHENTICATED_BYTES
    }
}
