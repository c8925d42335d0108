//! Keeps the ids in `[[exempt]]` and `[[deny]]` out of what gateways are sent, since they may be
//! secrets. Each is written there as its hash.

use toml_parser::Source;

use super::document::Document;
use super::value::CompileError;
use crate::client_id::ClientId;
use crate::ruleset::RuleSet;

const HASH_PREFIX: &str = "hashed-id:";
const HASH_DIGITS: usize = 32;

/// The client that an entry of such a list names, by its id or by its hash.
pub(super) fn parse_listed_id(text: &str, rule_set: &RuleSet) -> ClientId {
    if let Some(digits) = text.trim().strip_prefix(HASH_PREFIX)
        && digits.len() == HASH_DIGITS
        && let Ok(hash) = u128::from_str_radix(digits, 16)
    {
        return ClientId(hash.to_be_bytes());
    }
    rule_set.client_id(text)
}

/// Rewrites the ids in a sound file.
pub(super) fn hash_listed_ids(text: &str, rule_set: &RuleSet) -> Result<String, CompileError> {
    let file = Document::read(text)?.file;
    let mut ids = Vec::new();
    for entry in file.exempt.iter().chain(&file.deny) {
        if let Some(list) = &entry.get_ref().clients {
            ids.extend(list.get_ref());
        }
    }
    ids.sort_by_key(|id| id.span().start);

    let mut rewritten = String::new();
    let mut copied_end = 0;
    for id in ids {
        let start = id.span().start;
        let string = Source::new(&text[start..]).lex().next();
        let hash = u128::from_be_bytes(parse_listed_id(id.get_ref(), rule_set).0);
        rewritten += &text[copied_end..start];
        rewritten += &format!("\"{HASH_PREFIX}{hash:0HASH_DIGITS$x}\"");
        copied_end = start + string.expect("a string starts there").span().len();
    }
    rewritten += &text[copied_end..];
    Ok(rewritten)
}
