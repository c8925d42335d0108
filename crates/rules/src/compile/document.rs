//! Reads the TOML of a rules file in pieces.
//!
//! The `toml` crate's tree takes about 50 times the size of its text. So the file is first cut
//! into statements, with that crate's lexer. The rows of `[clients]`, `[networks]` and `[[rules]]`
//! are set aside, and later parsed a few at a time, as small documents. What is left is the
//! settings. The `toml` crate still judges every statement, and finds every duplicate.

mod piece;
mod rows;
mod scanner;
mod statements;

use serde::Deserialize;
use toml::de::{Deserializer, ValueDeserializer};

use self::piece::Piece;
pub(super) use self::rows::Rows;
use self::statements::{Collection, Role, Statement, Statements};
use super::syntax::{self, File};
use super::value::CompileError;

/// In the settings, or in one rule or client. A token is a key, a value or a punctuation mark.
const MAX_PIECE_TOKENS: usize = 2_000_000;
/// In all the rules together.
const MAX_RULES_TOKENS: usize = 16 << 20;

/// A rules file whose clients and networks have not been parsed yet.
pub(super) struct Document<'a> {
    pub(super) file: File,
    pub(super) clients: Rows<'a>,
    pub(super) networks: Rows<'a>,
}

impl Document<'_> {
    pub(super) fn read(text: &str) -> Result<Document<'_>, CompileError> {
        let mut settings = Piece::new(text, MAX_PIECE_TOKENS);
        let mut clients = Rows::new(text, Collection::Clients);
        let mut networks = Rows::new(text, Collection::Networks);
        let mut rules = Rows::new(text, Collection::Rules);
        let mut statements = Statements::new(text);
        while let Some(Statement { range, role }) = statements.next_statement()? {
            match role {
                Role::Setting => settings.push(range)?,
                Role::Of(Collection::Clients, part) => clients.add(part, range, &mut settings)?,
                Role::Of(Collection::Networks, part) => networks.add(part, range, &mut settings)?,
                Role::Of(Collection::Rules, part) => rules.add(part, range, &mut settings)?,
            }
        }

        let mut table = settings.parse()?;
        if !rules.is_empty() {
            table.get_mut().remove(Collection::Rules.name());
        }
        let mut file = File::deserialize(Deserializer::from(table))?;
        if !rules.is_empty() {
            file.rules = Some(read_rules(rules)?);
        }
        Ok(Document {
            file,
            clients,
            networks,
        })
    }
}

fn read_rules(rows: Rows) -> Result<Vec<syntax::Rule>, CompileError> {
    let mut rules = Vec::new();
    let mut token_count = 0;
    rows.for_each_piece(|value, piece_tokens| {
        token_count += piece_tokens;
        if token_count > MAX_RULES_TOKENS {
            let cause = format!("the rules have over {MAX_RULES_TOKENS} keys, values and marks");
            return Err(CompileError::at(&value, cause));
        }
        rules.extend(Vec::deserialize(ValueDeserializer::from(value))?);
        Ok(())
    })?;
    Ok(rules)
}

/// Copies a sound rules file, without its comments and its clients.
pub(super) fn without_clients(text: &str) -> Result<String, CompileError> {
    let mut copy = Piece::new(text, usize::MAX);
    let mut statements = Statements::new(text);
    while let Some(statement) = statements.next_statement()? {
        if !matches!(statement.role, Role::Of(Collection::Clients, _)) {
            copy.push(statement.range)?;
        }
    }
    Ok(copy.into_text())
}
