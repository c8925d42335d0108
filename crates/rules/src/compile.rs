//! Checks the text of a rules file, and compiles it into a [`RuleSet`].
//!
//! Only the first error is reported, so the order of the checks decides which one a user sees.

mod access;
mod clients;
mod cost;
mod document;
mod file;
mod hashed_ids;
mod jwt;
mod limits;
mod networks;
mod overrides;
mod response;
mod rule;
mod sources;
mod syntax;
mod terms;
mod time;
mod value;
mod visibility;
mod warnings;

use self::document::Document;
use self::file::compile_file;
use self::hashed_ids::hash_listed_ids;
pub use self::overrides::parse_until;
pub(crate) use self::terms::TermsCompiler;
pub use self::time::check_billing_start;
use self::value::CompileError;
use crate::error::RulesError;
use crate::ruleset::RuleSet;

/// The size of the largest rules file.
pub const MAX_FILE_BYTES: usize = 128 << 20;

const BYTE_ORDER_MARK: char = '\u{feff}';

impl RuleSet {
    /// Checks and compiles a rules file.
    pub fn parse(text: &str) -> Result<RuleSet, RulesError> {
        let text = text.trim_start_matches(BYTE_ORDER_MARK);
        compile(text).map_err(|error| error.locate(text))
    }
}

fn compile(text: &str) -> Result<RuleSet, CompileError> {
    if text.len() > MAX_FILE_BYTES {
        let cause = format!("the file is larger than {MAX_FILE_BYTES} bytes");
        return Err(CompileError::at_start(cause));
    }
    compile_file(Document::read(text)?, text)
}

/// Copies a sound rules file, without its comments and its `[clients]` table, and with the
/// other ids in it hashed. `rules` is what it was compiled to.
pub(crate) fn without_clients(text: &str, rules: &RuleSet) -> Result<String, RulesError> {
    let text = text.trim_start_matches(BYTE_ORDER_MARK);
    let copy = document::without_clients(text).map_err(|error| error.locate(text))?;
    hash_listed_ids(&copy, rules).map_err(|error| error.locate(&copy))
}
