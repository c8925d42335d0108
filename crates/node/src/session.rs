//! Turns one connection's bytes into commands, and runs them in order.

use tollgate_protocol::{MAX_REQUEST_BYTES, Replies, RespVersion, Scanner, TemplateMatch};

use crate::access::Access;
use crate::batch::Batch;
use crate::cluster::View;
use crate::commands::{
    Call, ConnectionState, MAX_UNREAD_BYTES, NextStep, dispatch, forward_decision,
};
use crate::connection_handle::ConnectionHandle;
use crate::forward::Forwarder;
use crate::parsed_commands::CommandId;

/// A turn ends once it has this much to send, however much input is left.
const MAX_TURN_REPLY_BYTES: usize = 32 << 10;
/// The limit on a request, and on unread replies, until the password has been given.
const MAX_UNAUTHENTICATED_BYTES: usize = 16 << 10;

pub(crate) struct Session {
    scanner: Scanner,
    version: RespVersion,
    state: ConnectionState,
    /// Only a connection on the forwarding port of a node in a cluster has one.
    forwarder: Option<Box<Forwarder>>,
    /// Whether, until the input that has been read is used up, no command is held.
    redirects_held: bool,
}

/// How far [`Session::run`] got.
pub(crate) struct Progress {
    /// How many bytes of the input have been run.
    pub(crate) consumed: usize,
    pub(crate) next: NextStep,
}

impl Session {
    pub(crate) fn new(access: &Access, forwarder: Option<Box<Forwarder>>) -> Session {
        Session {
            scanner: Scanner::default(),
            version: RespVersion::default(),
            state: ConnectionState::new(access),
            forwarder,
            redirects_held: false,
        }
    }

    #[inline]
    pub(crate) fn forwarder(&mut self) -> Option<&mut Forwarder> {
        self.forwarder.as_deref_mut()
    }

    pub(crate) fn redirect_held_commands(&mut self) {
        self.redirects_held = true;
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
        if view.is_some_and(|view| view.has_first_release_member) {
            // A remembered command may have been let through before that member joined.
            batch.commands.forget_format_2();
        }
        let mut call = Call {
            node: &connection.node,
            client: &connection.client,
            stats: &connection.worker().stats,
            view,
            state: &mut self.state,
            forwarder: self.forwarder.as_deref_mut(),
            redirects_held: self.redirects_held,
            batch,
            out,
            now: connection.node.clock.now(),
            next: NextStep::Read,
            work: 0,
            is_in_exec: false,
        };
        let consumed = match &mut call.forwarder {
            None => run_requests(&mut call, &mut self.scanner, input),
            Some(forwarder) => {
                forwarder.begin_turn(input.len());
                run_or_forward_requests(&mut call, &mut self.scanner, input)
            }
        };
        self.redirects_held &= matches!(call.next, NextStep::Yield);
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
        if let Some((repeat, command)) = match_repeat(call, scanner, rest)
            && call.serves_key(repeat.key)
        {
            call.add_repeat_to_batch(command, &repeat);
            command_count += 1;
            rest = &rest[repeat.len..];
            continue;
        }
        let Some(request) = run_request(call, scanner, rest) else {
            break;
        };
        command_count += u64::from(request.is_command);
        rest = &rest[request.len..];
    }
    call.stats.commands.add(command_count);
    input.len() - rest.len()
}

/// The same, on the forwarding port. It is apart so that the main port pays nothing for it.
#[inline(never)]
fn run_or_forward_requests(call: &mut Call, scanner: &mut Scanner, input: &[u8]) -> usize {
    let mut rest = input;
    while matches!(call.next, NextStep::Read) {
        let is_command;
        if let Some((repeat, command)) = match_repeat(call, scanner, rest) {
            if !forward_decision(call, repeat.key, &rest[..repeat.len]) {
                call.add_repeat_to_batch(command, &repeat);
            }
            is_command = true;
            rest = &rest[repeat.len..];
        } else if let Some(request) = run_request(call, scanner, rest) {
            is_command = request.is_command;
            rest = &rest[request.len..];
        } else {
            break;
        }
        let forwarder = call.forwarder.as_deref_mut().expect("the caller has one");
        if is_command {
            forwarder.end_request();
            call.stats.commands.add(1);
        }
        let is_turn_full = forwarder.is_full() || call.out.bytes.len() >= MAX_TURN_REPLY_BYTES;
        if is_turn_full && matches!(call.next, NextStep::Read) {
            call.next = NextStep::Yield;
        }
    }
    input.len() - rest.len()
}

/// A request that has been dealt with.
struct HandledRequest {
    len: usize,
    /// False for a blank line, which gets no reply.
    is_command: bool,
}

/// Scans and dispatches the first request. With `None`, it stays in the input.
#[inline(always)]
fn run_request(call: &mut Call, scanner: &mut Scanner, input: &[u8]) -> Option<HandledRequest> {
    let (args, len) = match scanner.scan(input, max_request_bytes(call.state)) {
        Ok(request) => request?,
        Err(error) => {
            call.reply_error(&error.into());
            call.next = NextStep::Close;
            return None;
        }
    };
    let is_command = !args.is_empty();
    if is_command {
        dispatch(call, args, &input[..len]);
    }
    if matches!(
        call.next,
        NextStep::AwaitRoute(_) | NextStep::AwaitForwarded
    ) {
        return None;
    }
    Some(HandledRequest { len, is_command })
}

/// The fast path: a request that repeats a remembered command with another key and id.
///
/// It skips scanning, parsing and `dispatch`, so it applies only where they would do no more than
/// route the request and add it to the batch.
#[inline(always)]
fn match_repeat<'a>(
    call: &mut Call,
    scanner: &Scanner,
    input: &'a [u8],
) -> Option<(TemplateMatch<'a>, CommandId)> {
    if call.state.transaction.is_some() || scanner.is_mid_request() {
        return None;
    }
    let (repeat, command) = call.batch.commands.match_repeat(input)?;
    if !call.state.may_decide(repeat.key) {
        return None;
    }
    Some((repeat, command))
}

#[inline]
fn max_request_bytes(state: &ConnectionState) -> usize {
    if state.is_authenticated() {
        MAX_REQUEST_BYTES
    } else {
        MAX_UNAUTHENTICATED_BYTES
    }
}
