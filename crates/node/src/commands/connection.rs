//! Commands about the connection itself.

use tollgate_protocol::Args;

use super::{Call, Outcome};

pub(super) fn ping(call: &mut Call, args: Args) -> Outcome {
    match args.get(0) {
        Some(message) => call.out.bulk(message),
        None => call.out.simple("PONG"),
    }
    Ok(())
}

pub(super) fn echo(call: &mut Call, args: Args) -> Outcome {
    call.out.bulk(&args[0]);
    Ok(())
}
