//! `MULTI`, `EXEC` and `DISCARD`.

use tollgate_protocol::{Args, ErrorCode, ErrorReply, MAX_REQUEST_BYTES, Scanner};

use super::call::{Call, CommandResult, MAX_UNREAD_BYTES};
use super::execute::{execute, resolve};
use super::queued::Transaction;
use super::routing::{Routing, route_slots};
use super::spec::{Command, Flags, Table};
use super::work::{
    BYTES_PER_UNIT, RECORD_BYTES_PER_UNIT, TRANSACTION_READ_UNITS, TRANSACTION_UNITS, over_budget,
};

pub(super) fn multi(call: &mut Call, _: Args) -> CommandResult {
    if call.state.transaction.is_some() {
        return Err(ErrorReply::generic("MULTI calls can not be nested"));
    }
    call.state.transaction = Some(Transaction::default());
    call.out.ok();
    Ok(())
}

pub(super) fn discard(call: &mut Call, _: Args) -> CommandResult {
    if call.state.transaction.is_none() {
        return Err(ErrorReply::generic("DISCARD without MULTI"));
    }
    call.state.transaction = None;
    call.out.ok();
    Ok(())
}

pub(super) fn exec(call: &mut Call, _: Args, table: Table) -> CommandResult {
    let Some(transaction) = call.state.transaction.take() else {
        return Err(ErrorReply::generic("EXEC without MULTI"));
    };
    if transaction.aborted {
        let detail = "Transaction discarded because of previous errors.";
        return Err(ErrorReply::new(ErrorCode::ExecAbort, detail));
    }
    // The slot may have moved since the commands were queued.
    if route_slots(call, transaction.slots)? == Routing::Held {
        call.state.transaction = Some(transaction);
        return Ok(());
    }
    let keys_to_lock = if transaction.locks_every_shard {
        None
    } else {
        Some(&transaction.key_hashes[..])
    };
    call.out.array(transaction.command_count);
    let store = &call.node.store;
    store.atomically(keys_to_lock, || run_all(call, table, &transaction.requests));
    Ok(())
}

fn run_all(call: &mut Call, table: Table, mut requests: &[u8]) {
    // What the turn did before the transaction is not charged to it.
    let earlier_work = std::mem::take(&mut call.work);
    call.is_in_exec = true;
    let mut scanner = Scanner::default();
    while let Ok(Some((args, len))) = scanner.scan(requests, MAX_REQUEST_BYTES) {
        if let Err(error) = run_one(call, table, args) {
            call.reply_error(&error);
        }
        requests = &requests[len..];
    }
    // The last decisions must be made while the shards are still locked.
    call.flush_batch();
    call.is_in_exec = false;
    call.add_work(earlier_work);
}

fn run_one(call: &mut Call, table: Table, args: Args) -> CommandResult {
    let command = resolve(table, args)?;
    // Writes have short replies, so only reads can make the reply grow without bound.
    if call.out.bytes.len() > MAX_UNREAD_BYTES && !command.flags.has(Flags::WRITE) {
        return Err(ErrorReply::generic("transaction's reply is too large"));
    }
    check_budget(call, command)?;
    for key in command.keys_in(args) {
        let store = &call.node.store;
        call.add_work(1 + store.record_bytes(store.key(key)) / RECORD_BYTES_PER_UNIT);
    }
    let reply_start = call.out.bytes.len();
    execute(call, table, command, args)?;
    if !command.flags.has(Flags::WRITE) {
        call.add_work((call.out.bytes.len() - reply_start) / BYTES_PER_UNIT);
    }
    Ok(())
}

fn check_budget(call: &Call, command: &Command) -> CommandResult {
    let budget = if command.flags.has(Flags::WRITE) {
        TRANSACTION_UNITS
    } else {
        TRANSACTION_READ_UNITS
    };
    if call.work > budget {
        return Err(over_budget());
    }
    Ok(())
}
