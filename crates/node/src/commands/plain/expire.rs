//! `EXPIRE`, its other forms, and `PERSIST`.

use tollgate_protocol::{Args, ErrorReply};

use super::arguments::{ExpiryUnit, integer_argument, invalid_expiry_error};
use super::counter::update;
use crate::commands::call::{Call, CommandResult};
use crate::commands::keyword::is_keyword;

/// How much of an unknown option its error repeats. A write's reply must be short.
const MAX_ECHOED_BYTES: usize = 128;

/// `EXPIRE key seconds [NX|XX|GT|LT]`.
pub(crate) fn expire(call: &mut Call, args: Args) -> CommandResult {
    set_expiry(call, "expire", args, ExpiryUnit::Seconds)
}

/// `PEXPIRE key milliseconds [NX|XX|GT|LT]`.
pub(crate) fn pexpire(call: &mut Call, args: Args) -> CommandResult {
    set_expiry(call, "pexpire", args, ExpiryUnit::Millis)
}

/// `EXPIREAT key unix_seconds [NX|XX|GT|LT]`.
pub(crate) fn expireat(call: &mut Call, args: Args) -> CommandResult {
    set_expiry(call, "expireat", args, ExpiryUnit::UnixSeconds)
}

/// `PEXPIREAT key unix_ms [NX|XX|GT|LT]`.
pub(crate) fn pexpireat(call: &mut Call, args: Args) -> CommandResult {
    set_expiry(call, "pexpireat", args, ExpiryUnit::UnixMillis)
}

/// `PERSIST key`.
pub(crate) fn persist(call: &mut Call, args: Args) -> CommandResult {
    let removed = update(call, &args[0], |stored| {
        stored.as_mut()?.expires_at_ms.take()
    })?;
    call.out.integer(u8::from(removed.is_some()));
    Ok(())
}

fn set_expiry(call: &mut Call, command: &str, args: Args, unit: ExpiryUnit) -> CommandResult {
    let conditions = Conditions::parse(args.skip(2))?;
    let number = integer_argument(&args[1], "value")?;
    let Some(unix_ms) = unit.to_unix_ms(number, call.now) else {
        return Err(invalid_expiry_error(command));
    };
    // A time before 1970 has passed just as 1970 has.
    let unix_ms = u64::try_from(unix_ms).unwrap_or(0);
    let was_set = update(call, &args[0], |stored| match stored {
        Some(counter) if conditions.allow(counter.expires_at_ms, unix_ms) => {
            counter.expires_at_ms = Some(unix_ms);
            true
        }
        Some(_) | None => false,
    })?;
    call.out.integer(u8::from(was_set));
    Ok(())
}

#[derive(Default)]
struct Conditions {
    /// `NX`.
    has_no_expiry: bool,
    /// `XX`.
    has_expiry: bool,
    /// `GT`.
    is_later: bool,
    /// `LT`.
    is_sooner: bool,
}

impl Conditions {
    fn parse(args: Args) -> Result<Conditions, ErrorReply> {
        let mut conditions = Conditions::default();
        for word in args.iter() {
            if is_keyword(word, "NX") {
                conditions.has_no_expiry = true;
            } else if is_keyword(word, "XX") {
                conditions.has_expiry = true;
            } else if is_keyword(word, "GT") {
                conditions.is_later = true;
            } else if is_keyword(word, "LT") {
                conditions.is_sooner = true;
            } else {
                let word = String::from_utf8_lossy(&word[..word.len().min(MAX_ECHOED_BYTES)]);
                let detail = format_args!("Unsupported option {word}");
                return Err(ErrorReply::generic(detail));
            }
        }
        let compares = conditions.is_later || conditions.is_sooner;
        if conditions.has_no_expiry && (conditions.has_expiry || compares) {
            let detail = "NX and XX, GT or LT options at the same time are not compatible";
            return Err(ErrorReply::generic(detail));
        }
        if conditions.is_later && conditions.is_sooner {
            let detail = "GT and LT options at the same time are not compatible";
            return Err(ErrorReply::generic(detail));
        }
        Ok(conditions)
    }

    fn allow(&self, old_ms: Option<u64>, new_ms: u64) -> bool {
        match old_ms {
            // No expiry counts as the latest of all.
            None => !self.has_expiry && !self.is_later,
            Some(old_ms) if self.is_later => new_ms > old_ms,
            Some(old_ms) if self.is_sooner => new_ms < old_ms,
            Some(_) => !self.has_no_expiry,
        }
    }
}
