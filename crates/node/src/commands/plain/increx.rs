//! `INCREX`: an increment within bounds, and an expiry, in one step.

use tollgate_core::Time;
use tollgate_protocol::{Args, ErrorReply};
use tollgate_store::PlainCounter;

use super::arguments::{
    ExpiryOption, ExpiryUnit, bare_syntax_error, integer_argument, only_counters_error,
};
use super::counter::{UNUSED, update};
use crate::commands::call::{Call, CommandResult};
use crate::commands::keyword::is_keyword;

/// `INCREX key [BYINT n] [SATURATE] [LBOUND n] [UBOUND n] [EX|PX|EXAT|PXAT n|PERSIST] [ENX]`.
pub(crate) fn increx(call: &mut Call, args: Args) -> CommandResult {
    let increment = Options::parse(args.skip(1))?.check(call.now)?;
    let outcome = update(call, &args[0], |stored| increment.apply(stored))??;
    call.out.array(2);
    call.out.integer(outcome.value);
    call.out.integer(outcome.added);
    Ok(())
}

/// The options as they were given. None may be given twice.
#[derive(Default)]
struct Options<'a> {
    amount: Option<i64>,
    lower_bound: Option<&'a [u8]>,
    upper_bound: Option<&'a [u8]>,
    saturates: bool,
    expiry: Option<ExpiryOption<'a>>,
    persists: bool,
    /// `ENX`.
    keeps_existing_expiry: bool,
}

impl<'a> Options<'a> {
    fn parse(args: Args<'a>) -> Result<Options<'a>, ErrorReply> {
        let mut options = Options::default();
        let mut words = args.iter();
        while let Some(word) = words.next() {
            let mut value = || words.next().ok_or_else(bare_syntax_error);
            let sets_expiry = options.expiry.is_some() || options.persists;
            if is_keyword(word, "BYINT") && options.amount.is_none() {
                options.amount = Some(integer_argument(value()?, "Increment")?);
            } else if is_keyword(word, "BYFLOAT") && options.amount.is_none() {
                value()?;
                return Err(only_counters_error());
            } else if is_keyword(word, "LBOUND") && options.lower_bound.is_none() {
                options.lower_bound = Some(value()?);
            } else if is_keyword(word, "UBOUND") && options.upper_bound.is_none() {
                options.upper_bound = Some(value()?);
            } else if is_keyword(word, "SATURATE") && !options.saturates {
                options.saturates = true;
            } else if is_keyword(word, "ENX") && !options.keeps_existing_expiry {
                options.keeps_existing_expiry = true;
            } else if is_keyword(word, "PERSIST") && !sets_expiry {
                options.persists = true;
            } else if let Some(unit) = ExpiryUnit::of_option(word)
                && !sets_expiry
            {
                let number = value()?;
                options.expiry = Some(ExpiryOption { unit, number });
            } else {
                return Err(bare_syntax_error());
            }
            if options.persists && options.keeps_existing_expiry {
                return Err(bare_syntax_error());
            }
        }
        Ok(options)
    }

    fn check(self, now: Time) -> Result<Increment, ErrorReply> {
        let lower_bound = match self.lower_bound {
            Some(text) => integer_argument(text, "LBOUND")?,
            None => i64::MIN,
        };
        let upper_bound = match self.upper_bound {
            Some(text) => integer_argument(text, "UBOUND")?,
            None => i64::MAX,
        };
        if lower_bound > upper_bound {
            return Err(ErrorReply::generic("LBOUND can't be greater than UBOUND"));
        }
        let expiry = match self.expiry {
            Some(option) if self.keeps_existing_expiry => {
                ExpiryChange::SetIfNone(option.to_unix_ms("increx", now)?)
            }
            Some(option) => ExpiryChange::Set(option.to_unix_ms("increx", now)?),
            None if self.keeps_existing_expiry => {
                return Err(ErrorReply::generic("ENX flag requires an expiration"));
            }
            None if self.persists => ExpiryChange::Remove,
            None => ExpiryChange::Keep,
        };
        Ok(Increment {
            amount: self.amount.unwrap_or(1),
            lower_bound,
            upper_bound,
            saturates: self.saturates,
            expiry,
        })
    }
}

/// Times are Unix milliseconds.
enum ExpiryChange {
    Keep,
    Remove,
    Set(u64),
    SetIfNone(u64),
}

struct Increment {
    amount: i64,
    lower_bound: i64,
    upper_bound: i64,
    /// Whether a sum that is out of bounds becomes the nearest bound, instead of being refused.
    saturates: bool,
    expiry: ExpiryChange,
}

struct Outcome {
    value: i64,
    added: i64,
}

impl Increment {
    /// An increment that is refused changes nothing, not even the expiry.
    fn apply(&self, stored: &mut Option<PlainCounter>) -> Result<Outcome, ErrorReply> {
        let old = stored.unwrap_or(UNUSED);
        let sum = old.value.saturating_add(self.amount);
        let value = sum.clamp(self.lower_bound, self.upper_bound);
        let added = value.checked_sub(old.value);
        if added != Some(self.amount) && !self.saturates {
            return Ok(Outcome {
                value: old.value,
                added: 0,
            });
        }
        let added = added.ok_or_else(|| ErrorReply::generic("applied increment would overflow"))?;
        let expires_at_ms = match self.expiry {
            ExpiryChange::Keep => old.expires_at_ms,
            ExpiryChange::Remove => None,
            ExpiryChange::Set(unix_ms) => Some(unix_ms),
            ExpiryChange::SetIfNone(unix_ms) => old.expires_at_ms.or(Some(unix_ms)),
        };
        *stored = Some(PlainCounter {
            value,
            expires_at_ms,
        });
        Ok(Outcome { value, added })
    }
}
