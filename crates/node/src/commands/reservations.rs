//! `RL.SETTLE`, `RL.CANCEL` and `RL.RENEW`.

use tollgate_core::{InvalidLimit, Operation, Request};
use tollgate_protocol::{Args, ErrorReply, parse_duration, parse_request};

use super::call::{Call, CommandResult};

/// `RL.SETTLE key id [limit [AND limit]... [COST n]]`.
pub(super) fn settle(call: &mut Call, args: Args) -> CommandResult {
    let true_costs = parse_true_costs(args.skip(2))?;
    if true_costs.as_ref().is_some_and(Request::needs_format_2) {
        call.check_upgraded()?;
    }
    let store = &call.node.store;
    let was_live = store.settle(store.key(&args[0]), &args[1], true_costs.as_ref(), call.now)?;
    call.out.integer(u8::from(was_live));
    Ok(())
}

/// `RL.CANCEL key id`.
pub(super) fn cancel(call: &mut Call, args: Args) -> CommandResult {
    let store = &call.node.store;
    let was_live = store.cancel(store.key(&args[0]), &args[1], call.now)?;
    call.out.integer(u8::from(was_live));
    Ok(())
}

/// `RL.RENEW key id duration`.
pub(super) fn renew(call: &mut Call, args: Args) -> CommandResult {
    let duration_ms = parse_duration(&args[2], InvalidLimit::Renewal)?;
    let store = &call.node.store;
    let was_live = store.renew(store.key(&args[0]), &args[1], duration_ms, call.now)?;
    call.out.integer(u8::from(was_live));
    Ok(())
}

fn parse_true_costs(words: Args) -> Result<Option<Request>, ErrorReply> {
    if words.is_empty() {
        return Ok(None);
    }
    let mut request = Request::placeholder();
    parse_request(Operation::Charge, words.iter(), &mut request)?;
    Ok(Some(request))
}
