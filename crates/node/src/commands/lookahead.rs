//! Looks at the requests that wait behind a held command.

use tollgate_protocol::{MAX_REQUEST_BYTES, Scanner, slot_of};

use super::execute::resolve;
use super::spec::Flags;
use super::table::COMMANDS;
use crate::cluster::{SlotRoute, View};

/// Whether `input` has a request that would be answered at once, if it were first.
pub(crate) fn has_unheld_request(view: &View, mut input: &[u8]) -> bool {
    let is_held = |key: &[u8]| view.route(slot_of(key)) == SlotRoute::AwaitRoute;
    let mut scanner = Scanner::default();
    while let Ok(Some((args, len))) = scanner.scan(input, MAX_REQUEST_BYTES) {
        input = &input[len..];
        if args.is_empty() {
            continue;
        }
        let Ok(command) = resolve(COMMANDS, args) else {
            return true;
        };
        // `MULTI` and `EXEC` belong to the commands between them.
        if !command.flags.has(Flags::UNQUEUED) && !command.keys_in(args).any(is_held) {
            return true;
        }
    }
    false
}
