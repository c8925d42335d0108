//! `SCAN`.

use tollgate_protocol::{Args, ErrorReply, parse_whole};

use super::call::{Call, CommandResult};
use super::glob::Glob;
use super::keys::type_name;
use super::keyword::{is_keyword, syntax_error};
use super::work::{BYTES_PER_UNIT, TURN_UNITS};

const DEFAULT_SCAN_COUNT: usize = 10;
const MAX_SCAN_COUNT: u64 = 10_000;

/// `SCAN cursor [MATCH pattern] [COUNT n] [TYPE type]`.
pub(super) fn scan(call: &mut Call, args: Args) -> CommandResult {
    let cursor = parse_whole(&args[0]).ok_or_else(|| ErrorReply::generic("invalid cursor"))?;
    // A byte of a pattern can take a unit to compile.
    call.add_work(args.iter().map(<[u8]>::len).sum());
    let options = ScanOptions::parse(args.skip(1))?;

    let mut next_cursor = Some(usize::try_from(cursor).unwrap_or(usize::MAX));
    let mut keys = Vec::new();
    let mut work = 0;
    while let Some(cursor) = next_cursor
        && keys.len() < options.count
        && work < TURN_UNITS
    {
        let step = call.node.store.scan(cursor, call.now);
        for key in step.keys {
            work += options.work_for(&key);
            keys.push(key);
        }
        next_cursor = step.next_cursor;
    }
    call.add_work(work);
    keys.retain(|key| {
        call.serves_key(key) && call.user().has_key(key) && options.selects(call, key)
    });

    call.out.array(2);
    // The cursor 0 tells the client that the scan is complete.
    call.out.bulk(next_cursor.unwrap_or(0).to_string());
    call.out.array(keys.len());
    for key in &keys {
        call.out.bulk(key);
    }
    Ok(())
}

struct ScanOptions<'a> {
    pattern: Option<Glob>,
    /// No further shard is read once this many keys have been looked at.
    count: usize,
    type_name: Option<&'a [u8]>,
}

impl<'a> ScanOptions<'a> {
    fn parse(args: Args<'a>) -> Result<ScanOptions<'a>, ErrorReply> {
        let mut options = ScanOptions {
            pattern: None,
            count: DEFAULT_SCAN_COUNT,
            type_name: None,
        };
        let mut pattern = None;
        let mut words = args.iter();
        while let Some(option) = words.next() {
            let Some(value) = words.next() else {
                let detail = "syntax error: an option of SCAN has no value";
                return Err(ErrorReply::generic(detail));
            };
            if is_keyword(option, "MATCH") {
                pattern = Some(value);
            } else if is_keyword(option, "TYPE") {
                options.type_name = Some(value);
            } else if is_keyword(option, "COUNT") {
                let Some(count @ 1..) = parse_whole(value) else {
                    return Err(ErrorReply::generic("COUNT must be a whole number from 1"));
                };
                options.count = count.min(MAX_SCAN_COUNT) as usize;
            } else {
                return Err(syntax_error(option, "MATCH, COUNT or TYPE"));
            }
        }
        if let Some(pattern) = pattern {
            options.pattern = Some(Glob::parse(pattern).map_err(ErrorReply::generic)?);
        }
        Ok(options)
    }

    /// The units of work that looking at a key may take.
    fn work_for(&self, key: &[u8]) -> usize {
        let passes = 1 + self.pattern.as_ref().map_or(0, Glob::passes);
        let lookups = usize::from(self.type_name.is_some());
        1 + lookups + key.len() * passes / BYTES_PER_UNIT
    }

    fn selects(&self, call: &Call, key: &[u8]) -> bool {
        if let Some(pattern) = &self.pattern
            && !pattern.is_match(key)
        {
            return false;
        }
        match self.type_name {
            Some(wanted) => type_name(call, key).is_some_and(|name| is_keyword(wanted, name)),
            None => true,
        }
    }
}
