//! On the forwarding port, whether a command runs here or goes to other nodes.

use std::borrow::Cow;

use tollgate_protocol::{
    Args, ErrorCode, ErrorReply, MAX_REQUEST_BYTES, Scanner, encode_command, parse_whole, slot_of,
};

use super::call::{Call, MAX_UNREAD_BYTES, NextStep};
use super::execute::{execute, resolve};
use super::key_slots::KeySlots;
use super::limits::{MAX_TOP_COUNT, TopOptions};
use super::queued::Transaction;
use super::routing::{Routing, cross_slot};
use super::spec::{Command, Flags, KeyArgs, Run, Scope, Table};
use crate::access::Role;
use crate::forward::{ClusterWide, Forwarder, LocalResult, ReplySize, Request, Shape};

/// Redis's words, by which some clients tell a standalone server from a cluster.
const CLUSTER_DISABLED: &str = "This instance has cluster support disabled";

/// Routes a request, whose bytes are `raw`. The user's rights must have been checked, since an
/// owner allows a peer everything.
pub(super) fn forward_command(
    call: &mut Call,
    table: Table,
    command: &Command,
    args: Args,
    raw: &[u8],
) -> Result<Routing, ErrorReply> {
    let is_queued = call.state.transaction.is_some();
    match command.scope {
        Scope::MainPort => Err(ErrorReply::generic(CLUSTER_DISABLED)),
        Scope::Transaction => Ok(forward_transaction(call, table)),
        Scope::Keys if is_queued => Ok(Routing::RunHere),
        Scope::Keys => forward_by_key(call, command, args, raw),
        Scope::EveryNode | Scope::KeyCount | Scope::Scan | Scope::Top if is_queued => {
            let detail = "A transaction cannot cover the whole cluster";
            Err(ErrorReply::new(ErrorCode::CrossSlot, detail))
        }
        Scope::EveryNode => Ok(run_cluster_wide(call, ClusterWide::Merged(raw.to_vec()))),
        Scope::KeyCount => Ok(run_cluster_wide(call, ClusterWide::KeyCount)),
        Scope::Scan => Ok(run_cluster_wide(call, plan_scan(args)?)),
        Scope::Top => Ok(run_cluster_wide(call, plan_top(args)?)),
    }
}

/// Forwards a decision, unless it can be made here. Returns whether it did.
#[inline]
pub(crate) fn forward_decision(call: &mut Call, key: &[u8], raw: &[u8]) -> bool {
    let slot = slot_of(key);
    if runs_here(call, slot) {
        return false;
    }
    send(call, slot, raw, Shape::Command, ReplySize::Short);
    true
}

fn forward_by_key(
    call: &mut Call,
    command: &Command,
    args: Args,
    raw: &[u8],
) -> Result<Routing, ErrorReply> {
    match KeySlots::of(command.keys_in(args)) {
        KeySlots::NoKeys => return Ok(Routing::RunHere),
        KeySlots::One(slot) if runs_here(call, slot) => return Ok(Routing::RunHere),
        KeySlots::One(slot) => {
            let request = request_for_owner(call, command, args, raw);
            send(call, slot, &request, Shape::Command, reply_size(command));
        }
        KeySlots::Several if command.key_args() == KeyArgs::All => {
            forward_each_key(call, command, args)
        }
        KeySlots::Several => return Err(cross_slot()),
    }
    Ok(Routing::NotHere)
}

/// The name under which a command must be forwarded, if its own would let the user do too much.
fn restricted_name(call: &Call, command: &Command) -> Option<&'static [u8]> {
    if command.flags.has(Flags::SPARES_LIMITS) && call.user().role < Role::Admin {
        Some(b"RL.DELPLAIN")
    } else {
        None
    }
}

fn request_for_owner<'a>(
    call: &Call,
    command: &Command,
    args: Args,
    raw: &'a [u8],
) -> Cow<'a, [u8]> {
    let Some(name) = restricted_name(call, command) else {
        return Cow::Borrowed(raw);
    };
    let mut words = vec![name];
    words.extend(args.skip(1).iter());
    Cow::Owned(encode_command(&words))
}

/// Runs a command whose arguments are all keys once for each key. The queue merges the replies.
fn forward_each_key(call: &mut Call, command: &Command, args: Args) {
    let name = restricted_name(call, command).unwrap_or(&args[0]);
    let keys = args.skip(1);
    for (index, key) in keys.iter().enumerate() {
        let is_last = index + 1 == keys.len();
        let shape = if is_last {
            Shape::LastPart
        } else {
            Shape::Part
        };
        let request = encode_command(&[name, key]);
        send(call, slot_of(key), &request, shape, ReplySize::Short);
    }
}

/// `EXEC` itself answers for a transaction that is faulty, or that can run here.
fn forward_transaction(call: &mut Call, table: Table) -> Routing {
    let slot = match call.state.transaction {
        Some(Transaction {
            aborted: false,
            slots: KeySlots::One(slot),
            ..
        }) => slot,
        Some(_) | None => return Routing::RunHere,
    };
    if runs_here(call, slot) {
        return Routing::RunHere;
    }
    let transaction = call.state.transaction.take().expect("one is open");
    let (requests, local_results) = run_keyless_commands(call, table, &transaction.requests);
    let shape = Shape::Transaction {
        command_count: transaction.command_count - local_results.len(),
        local_results,
    };
    send(call, slot, &requests, shape, ReplySize::Long);
    Routing::NotHere
}

/// Commands such as `AUTH` are about this connection, and must not reach the link that clients
/// share. This runs them, and returns the other requests.
fn run_keyless_commands(
    call: &mut Call,
    table: Table,
    mut requests: &[u8],
) -> (Vec<u8>, Vec<LocalResult>) {
    call.flush_batch();
    let mut keyed_requests = Vec::new();
    let mut results = Vec::new();
    let mut result_bytes = 0;
    let mut position = 0;
    let mut scanner = Scanner::default();
    while let Ok(Some((args, len))) = scanner.scan(requests, MAX_REQUEST_BYTES) {
        let command = resolve(table, args).expect("it was checked when it was queued");
        if command.key_args() == KeyArgs::None {
            let start = call.out.bytes.len();
            if result_bytes > MAX_UNREAD_BYTES {
                call.reply_error(&ErrorReply::generic("transaction's reply is too large"));
            } else if let Err(error) = execute(call, table, command, args) {
                call.reply_error(&error);
            }
            let reply = call.out.bytes.split_off(start);
            result_bytes += reply.len();
            results.push(LocalResult { position, reply });
        } else {
            let request = request_for_owner(call, command, args, &requests[..len]);
            keyed_requests.extend_from_slice(&request);
        }
        position += 1;
        requests = &requests[len..];
    }
    (keyed_requests, results)
}

/// Such a command touches every slot, so it runs after all earlier commands and before any later.
fn run_cluster_wide(call: &mut Call, command: ClusterWide) -> Routing {
    if forwarder(call).is_idle() {
        let owners = forwarder(call).owners().clone();
        let user = call.state.user().expect("the login was checked").clone();
        call.next = NextStep::AwaitReply(Box::pin(command.run(owners, user)));
    } else {
        call.next = NextStep::AwaitForwarded;
    }
    Routing::NotHere
}

fn plan_scan(args: Args) -> Result<ClusterWide, ErrorReply> {
    let cursor = parse_whole(&args[1]).ok_or_else(|| ErrorReply::generic("invalid cursor"))?;
    let options = args.skip(2).iter().map(<[u8]>::to_vec).collect();
    Ok(ClusterWide::Scan { cursor, options })
}

/// Each node gives its whole list, from which other users' keys may have to be left out.
fn plan_top(args: Args) -> Result<ClusterWide, ErrorReply> {
    let options = TopOptions::parse(args.skip(1))?;
    let max_count = MAX_TOP_COUNT.to_string();
    let mut words = vec![&args[0], max_count.as_bytes()];
    if options.denied_only {
        words.push(b"DENIED");
    }
    Ok(ClusterWide::Top {
        request: encode_command(&words),
        count: options.count,
    })
}

fn reply_size(command: &Command) -> ReplySize {
    let is_one_counter = command.flags.has(Flags::PLAIN) && command.key_args() == KeyArgs::First;
    if matches!(command.run, Run::Decide(_)) || command.flags.has(Flags::WRITE) || is_one_counter {
        ReplySize::Short
    } else {
        ReplySize::Long
    }
}

#[inline]
fn runs_here(call: &mut Call, slot: u16) -> bool {
    let view = call.view.expect("only a node in a cluster forwards");
    forwarder(call).runs_here(view, slot)
}

#[inline]
fn send(call: &mut Call, slot: u16, bytes: &[u8], shape: Shape, reply_size: ReplySize) {
    let version = call.out.version;
    forwarder(call).forward(Request {
        slot,
        bytes,
        version,
        shape,
        reply_size,
    });
}

#[inline]
fn forwarder<'a>(call: &'a mut Call) -> &'a mut Forwarder {
    let forwarder = call.forwarder.as_deref_mut();
    forwarder.expect("this is the forwarding port")
}
