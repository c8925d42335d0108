//! Checks and compiles a list of limits: a rule's, a tier's or an override's.

use tollgate_core::{Algorithm, InvalidLimit, Limit, Request, Start};

use super::syntax::List;
use super::time::parse_start_time;
use super::value::{CompileError, parse_value};
use crate::limit_list::LimitList;

/// No limit has as many, and the words of a huge text would take much memory.
const MAX_WORDS: usize = 32;

/// What follows `from`.
enum WrittenStart {
    Billing,
    Given(Start),
}

struct WrittenLimit {
    limit: Limit,
    is_from_billing: bool,
}

/// Parses limits, and checks that the store accepts them together in one command.
pub(super) fn compile_limits(list: &List, rule_name: &str) -> Result<LimitList, CompileError> {
    let mut limits = LimitList::default();
    let mut command: Option<Request> = None;
    for text in list.get_ref() {
        let written = parse_value(text, parse_limit)?;
        let limit = written.limit.with_name(rule_name);
        let limit = limit.map_err(|cause| CompileError::quoting(text, cause))?;
        match &mut command {
            None => command = Some(Request::new(limit.clone())),
            Some(command) => command.push(limit.clone()).map_err(|_| {
                let cause =
                    "a rule has at most 16 limits, and no two with the same window and algorithm";
                CompileError::quoting(text, cause)
            })?,
        }
        limits.push(limit, written.is_from_billing);
    }
    Ok(limits)
}

fn parse_limit(text: &str) -> Result<WrittenLimit, String> {
    let words: Vec<&str> = text.split_whitespace().take(MAX_WORDS + 1).collect();
    if words.len() > MAX_WORDS {
        return Err(describe(InvalidLimit::Syntax));
    }
    let is_from = |word: &&str| word.eq_ignore_ascii_case("from");
    let Some(from_index) = words.iter().position(is_from) else {
        return Ok(WrittenLimit {
            limit: text.parse().map_err(describe)?,
            is_from_billing: false,
        });
    };
    let start = parse_start(&words[from_index + 1..].join(" "))?;
    // Any start makes the algorithm `fixed`, and refuses the others.
    let rate = words[..from_index].join(" ");
    let limit: Limit = format!("{rate} from first").parse().map_err(describe)?;
    let is_from_billing = matches!(start, WrittenStart::Billing);
    let limit = match start {
        WrittenStart::Billing => Limit::new(Algorithm::Fixed, limit.count(), limit.window()),
        WrittenStart::Given(start) => limit.with_start(start),
    };
    Ok(WrittenLimit {
        limit: limit.map_err(describe)?,
        is_from_billing,
    })
}

fn parse_start(text: &str) -> Result<WrittenStart, String> {
    if text.eq_ignore_ascii_case("billing") {
        return Ok(WrittenStart::Billing);
    }
    if text.eq_ignore_ascii_case("first") {
        return Ok(WrittenStart::Given(Start::FIRST));
    }
    match parse_start_time(text) {
        Ok(start) => Ok(WrittenStart::Given(start)),
        Err(cause) => Err(format!(
            "a limit ends with `from first`, `from billing` or `from` a time: {cause}"
        )),
    }
}

/// The cause in the words of a rules file, where they differ from a command's.
fn describe(cause: InvalidLimit) -> String {
    if cause == InvalidLimit::StartAlgorithm {
        return "`from` is for the fixed algorithm only".to_owned();
    }
    cause.to_string()
}
