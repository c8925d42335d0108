//! `MULTI`, `EXEC` and `DISCARD`.

use tollgate_protocol::{Args, MAX_REQUEST_BYTES, Scanner, slot_of};
use tollgate_store::{KeyHash, Store};

use super::routing::cross_slot;
use super::spec::{Command, Flags};
use super::{Call, Outcome, Refusal, resolve};
use crate::session::MAX_UNREAD_BYTES;

/// Generous, since redis-py wraps every pipeline in a transaction unless told not to.
const MAX_COMMANDS: usize = 500_000;
const MAX_BYTES: usize = 32 << 20;

/// The commands that wait for `EXEC`.
#[derive(Default)]
pub(crate) struct Transaction {
    requests: Vec<u8>,
    len: usize,
    keys: Vec<KeyHash>,
    /// The lowest and the highest of its keys' slots.
    slots: Option<(u16, u16)>,
    needs_every_key: bool,
    failed: bool,
}

impl Transaction {
    pub(crate) fn bytes(&self) -> usize {
        self.requests.len() + size_of_val(&self.keys[..])
    }

    /// Dooms the transaction, which then keeps nothing.
    pub(super) fn fail(&mut self) {
        *self = Transaction {
            failed: true,
            ..Transaction::default()
        };
    }

    pub(super) fn queue(
        &mut self,
        store: &Store,
        command: &Command,
        args: Args,
        raw: &[u8],
    ) -> Outcome {
        if command.flags.has(Flags::NO_MULTI) {
            self.fail();
            return Err("Command not allowed inside a transaction".into());
        }
        if self.len == MAX_COMMANDS || self.bytes() + raw.len() > MAX_BYTES {
            self.fail();
            return Err(format!(
                "transaction is too large: at most {MAX_COMMANDS} commands and {MAX_BYTES} bytes"
            )
            .into());
        }
        if !self.failed {
            self.requests.extend_from_slice(raw);
            self.len += 1;
            self.keys
                .extend(command.keys_in(args).map(|key| store.key(key).hash));
            for slot in command.keys_in(args).map(slot_of) {
                self.slots = Some(
                    self.slots
                        .map_or((slot, slot), |(low, high)| (low.min(slot), high.max(slot))),
                );
            }
            self.needs_every_key |= command.flags.has(Flags::EVERY_KEY);
        }
        Ok(())
    }
}

pub(super) fn multi(call: &mut Call, _: Args) -> Outcome {
    if call.settings.transaction.is_some() {
        return Err("MULTI calls can not be nested".into());
    }
    call.settings.transaction = Some(Transaction::default());
    call.out.ok();
    Ok(())
}

pub(super) fn discard(call: &mut Call, _: Args) -> Outcome {
    call.settings
        .transaction
        .take()
        .ok_or("DISCARD without MULTI")?;
    call.out.ok();
    Ok(())
}

pub(super) fn exec(call: &mut Call, _: Args) -> Outcome {
    let transaction = call
        .settings
        .transaction
        .take()
        .ok_or("EXEC without MULTI")?;
    if transaction.failed {
        return Err(Refusal(
            "EXECABORT Transaction discarded because of previous errors.".into(),
        ));
    }
    match transaction.slots.filter(|_| call.view.is_some()) {
        Some((low, high)) if low != high => return Err(cross_slot()),
        // The slot may have moved since the commands were queued.
        Some((slot, _)) if !call.route_slot(slot)? => {
            call.settings.transaction = Some(transaction);
            return Ok(());
        }
        _ => {}
    }
    call.out.array(transaction.len);
    let keys = (!transaction.needs_every_key).then_some(&transaction.keys[..]);
    call.node.store.atomically(keys, || {
        let (mut scanner, mut rest) = (Scanner::default(), &transaction.requests[..]);
        while let Ok(Some((args, len))) = scanner.scan(rest, MAX_REQUEST_BYTES) {
            rest = &rest[len..];
            let outcome = resolve(args).and_then(|command| {
                // Writes have short replies, so only reads can make the reply grow without bound.
                if call.out.bytes.len() > MAX_UNREAD_BYTES && !command.flags.has(Flags::WRITE) {
                    return Err("transaction's reply is too large".into());
                }
                call.run(command, args)
            });
            outcome.unwrap_or_else(|refusal| call.refuse(refusal));
        }
        call.settle();
    });
    Ok(())
}
