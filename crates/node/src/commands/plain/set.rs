//! `SET`, and its older forms.

use tollgate_protocol::{Args, ErrorReply};
use tollgate_store::PlainCounter;

use super::arguments::{
    ExpiryOption, ExpiryUnit, bare_syntax_error, only_counters_error, parse_integer,
};
use super::counter::{update, write_value};
use crate::commands::call::{Call, CommandResult};
use crate::commands::keyword::is_keyword;

/// `SET key value [NX|XX] [GET] [EX|PX|EXAT|PXAT n|KEEPTTL]`.
pub(crate) fn set(call: &mut Call, args: Args) -> CommandResult {
    let options = Options::parse(args.skip(2))?;
    let outcome = store_value(call, "set", &args[0], &args[1], &options)?;
    if options.wants_previous {
        write_value(call.out, outcome.previous);
    } else if outcome.was_stored {
        call.out.ok();
    } else {
        call.out.null();
    }
    Ok(())
}

/// `SETNX key value`.
pub(crate) fn setnx(call: &mut Call, args: Args) -> CommandResult {
    let options = Options {
        only_if_missing: true,
        ..Options::default()
    };
    let outcome = store_value(call, "setnx", &args[0], &args[1], &options)?;
    call.out.integer(u8::from(outcome.was_stored));
    Ok(())
}

/// `SETEX key seconds value`.
pub(crate) fn setex(call: &mut Call, args: Args) -> CommandResult {
    set_expiring(call, "setex", args, ExpiryUnit::Seconds)
}

/// `PSETEX key milliseconds value`.
pub(crate) fn psetex(call: &mut Call, args: Args) -> CommandResult {
    set_expiring(call, "psetex", args, ExpiryUnit::Millis)
}

fn set_expiring(call: &mut Call, command: &str, args: Args, unit: ExpiryUnit) -> CommandResult {
    let number = &args[1];
    let options = Options {
        expiry: Some(ExpiryOption { unit, number }),
        ..Options::default()
    };
    store_value(call, command, &args[0], &args[2], &options)?;
    call.out.ok();
    Ok(())
}

#[derive(Default)]
struct Options<'a> {
    only_if_missing: bool,
    only_if_present: bool,
    wants_previous: bool,
    keeps_expiry: bool,
    expiry: Option<ExpiryOption<'a>>,
}

impl<'a> Options<'a> {
    /// An option may be repeated, and its last value counts.
    fn parse(args: Args<'a>) -> Result<Options<'a>, ErrorReply> {
        let mut options = Options::default();
        let mut words = args.iter();
        while let Some(word) = words.next() {
            if is_keyword(word, "NX") && !options.only_if_present {
                options.only_if_missing = true;
            } else if is_keyword(word, "XX") && !options.only_if_missing {
                options.only_if_present = true;
            } else if is_keyword(word, "GET") {
                options.wants_previous = true;
            } else if is_keyword(word, "KEEPTTL") && options.expiry.is_none() {
                options.keeps_expiry = true;
            } else if let Some(unit) = ExpiryUnit::of_option(word)
                && !options.keeps_expiry
                && options.expiry.is_none_or(|earlier| earlier.unit == unit)
            {
                let number = words.next().ok_or_else(bare_syntax_error)?;
                options.expiry = Some(ExpiryOption { unit, number });
            } else {
                return Err(bare_syntax_error());
            }
        }
        Ok(options)
    }
}

struct Outcome {
    previous: Option<PlainCounter>,
    was_stored: bool,
}

/// Unlike Redis, it does not replace a key of another type, which could lift a ban.
fn store_value(
    call: &Call,
    command: &str,
    key: &[u8],
    value: &[u8],
    options: &Options,
) -> Result<Outcome, ErrorReply> {
    let new_expiry = match options.expiry {
        Some(option) => Some(option.to_unix_ms(command, call.now)?),
        None => None,
    };
    let value = parse_integer(value).ok_or_else(only_counters_error)?;
    update(call, key, |stored| {
        let previous = *stored;
        let was_stored = match previous {
            Some(_) => !options.only_if_missing,
            None => !options.only_if_present,
        };
        let expires_at_ms = match previous {
            Some(counter) if options.keeps_expiry => counter.expires_at_ms,
            Some(_) | None => new_expiry,
        };
        if was_stored {
            *stored = Some(PlainCounter {
                value,
                expires_at_ms,
            });
        }
        Outcome {
            previous,
            was_stored,
        }
    })
}
