//! `RL.SETTLE`, `RL.CANCEL` and `RL.RENEW`.

use tollgate_core::{InvalidLimit, Operation, check_key};
use tollgate_protocol::{Args, parse_duration, parse_request};

use super::call::{Call, CommandResult};
use crate::parsed_commands::Action;

/// `RL.SETTLE key id [limit [AND limit]... [COST n]]`.
pub(super) fn settle(call: &mut Call, args: Args) -> CommandResult {
    let true_costs = args.skip(3);
    let has_true_costs = !true_costs.is_empty();
    if has_true_costs {
        let (_, parsed) = call.batch.next_command();
        parse_request(Operation::Charge, true_costs.iter(), &mut parsed.request)?;
        if parsed.request.needs_format_2() {
            call.check_upgraded()?;
        }
    }
    add_to_batch(call, Action::Settle { has_true_costs }, args)
}

/// `RL.CANCEL key id`.
pub(super) fn cancel(call: &mut Call, args: Args) -> CommandResult {
    add_to_batch(call, Action::Cancel, args)
}

/// `RL.RENEW key id duration`.
pub(super) fn renew(call: &mut Call, args: Args) -> CommandResult {
    let duration_ms = parse_duration(&args[2], InvalidLimit::Renewal)?;
    let store = &call.node.store;
    let was_live = store.renew(store.key(&args[0]), &args[1], duration_ms, call.now)?;
    call.out.integer(u8::from(was_live));
    Ok(())
}

/// `args` starts with the name, the key and the id.
fn add_to_batch(call: &mut Call, action: Action, args: Args) -> CommandResult {
    check_key(&args[1])?;
    let (command, parsed) = call.batch.next_command();
    parsed.action = action;
    parsed.request.set_id(&args[2])?;
    call.add_to_batch(command, args);
    Ok(())
}
