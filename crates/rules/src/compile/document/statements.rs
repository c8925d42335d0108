//! Cuts a rules file into statements, and says which client, network or rule each belongs to.

use std::borrow::Cow;
use std::ops::Range;

use toml_parser::lexer::TokenKind;

use super::MAX_PIECE_TOKENS;
use super::piece::Piece;
use super::scanner::{Ending, Scanner};
use crate::compile::value::CompileError;

const MAX_RULES: usize = 10_000;

/// A part of the file that can be large.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Collection {
    Clients,
    Networks,
    Rules,
}

impl Collection {
    pub(super) fn name(self) -> &'static str {
        match self {
            Collection::Clients => "clients",
            Collection::Networks => "networks",
            Collection::Rules => "rules",
        }
    }

    fn named(name: &str) -> Option<Collection> {
        let all = [Collection::Clients, Collection::Networks, Collection::Rules];
        all.into_iter().find(|collection| collection.name() == name)
    }
}

/// A header, a `key = value`, or a part of a collection that is written inline. It includes the
/// line end or the comma that ends it.
pub(super) struct Statement<'a> {
    pub(super) range: Range<usize>,
    pub(super) role: Role<'a>,
}

pub(super) enum Role<'a> {
    Setting,
    Of(Collection, Part<'a>),
}

/// What a statement is to its collection. The text is the key of a row. A rule's is its number.
pub(super) enum Part<'a> {
    /// `[clients]`
    Header,
    /// `clients = {`
    InlineStart,
    /// `}`
    InlineEnd,
    /// `[clients.key]` or `[[rules]]`
    RowHeader(Cow<'a, str>),
    /// `clients.key = …`
    DottedRow(Cow<'a, str>),
    /// Any other statement of a row.
    Row(Cow<'a, str>),
}

/// The table that the last header opened.
enum Section<'a> {
    Root,
    Settings,
    Collection(Collection),
    Row(Collection, Cow<'a, str>),
}

pub(super) struct Statements<'a> {
    text: &'a str,
    scanner: Scanner<'a>,
    section: Section<'a>,
    /// The inline collection that the scanner is in.
    inline: Option<Collection>,
    /// Where the statement that the scanner is in started, or its inline collection.
    line_start: usize,
    rule_count: usize,
}

impl<'a> Statements<'a> {
    pub(super) fn new(text: &'a str) -> Statements<'a> {
        Statements {
            text,
            scanner: Scanner::new(text),
            section: Section::Root,
            inline: None,
            line_start: 0,
            rule_count: 0,
        }
    }

    pub(super) fn next_statement(&mut self) -> Result<Option<Statement<'a>>, CompileError> {
        self.scanner.skip_blanks()?;
        let start = self.scanner.offset();
        let role = if let Some(collection) = self.inline {
            Role::Of(collection, self.read_inline_part(collection)?)
        } else {
            self.line_start = start;
            match self.scanner.peek() {
                TokenKind::Eof => return Ok(None),
                TokenKind::LeftSquareBracket => self.read_header()?,
                _ => self.read_key_value()?,
            }
        };
        if self.rule_count > MAX_RULES {
            let cause = format!("a file has at most {MAX_RULES} rules");
            return Err(CompileError::at_offset(start, cause));
        }
        let range = start..self.scanner.offset();
        Ok(Some(Statement { range, role }))
    }

    fn read_header(&mut self) -> Result<Role<'a>, CompileError> {
        self.scanner.advance()?;
        let is_array = self.scanner.take(TokenKind::LeftSquareBracket)?;
        let collection = Collection::named(&self.scanner.take_key()?);
        let row_key = self.take_second_key()?;
        self.finish(Ending::Newline, 1 + usize::from(is_array))?;

        let row = match (collection, row_key) {
            (Some(Collection::Rules), None) if is_array => {
                Some((Collection::Rules, self.start_rule()))
            }
            (Some(Collection::Rules), Some(_)) if self.rule_count > 0 => {
                Some((Collection::Rules, self.rule_key()))
            }
            (Some(Collection::Rules) | None, _) => None,
            (Some(collection), Some(key)) => Some((collection, key)),
            (Some(_), None) if is_array => None,
            (Some(collection), None) => {
                self.section = Section::Collection(collection);
                return Ok(Role::Of(collection, Part::Header));
            }
        };
        let Some((collection, key)) = row else {
            self.section = Section::Settings;
            return Ok(Role::Setting);
        };
        self.section = Section::Row(collection, key.clone());
        Ok(Role::Of(collection, Part::RowHeader(key)))
    }

    fn read_key_value(&mut self) -> Result<Role<'a>, CompileError> {
        let key = self.scanner.take_key()?;
        let role = match &self.section {
            Section::Root => self.read_root_role(&key)?,
            Section::Settings => Role::Setting,
            Section::Collection(collection) => Role::Of(*collection, Part::Row(key)),
            Section::Row(collection, row_key) => Role::Of(*collection, Part::Row(row_key.clone())),
        };
        if self.inline.is_none() {
            self.finish(Ending::Newline, 0)?;
        }
        Ok(role)
    }

    /// The role of a statement above the first header, whose first key has been passed.
    fn read_root_role(&mut self, key: &str) -> Result<Role<'a>, CompileError> {
        let Some(collection) = Collection::named(key) else {
            return Ok(Role::Setting);
        };
        let opening = match (collection, self.take_second_key()?) {
            (Collection::Rules, Some(_)) => return Ok(Role::Setting),
            (Collection::Rules, None) => TokenKind::LeftSquareBracket,
            (_, Some(row_key)) => return Ok(Role::Of(collection, Part::DottedRow(row_key))),
            (_, None) => TokenKind::LeftCurlyBracket,
        };
        if self.scanner.take(TokenKind::Equals)? && self.scanner.take(opening)? {
            self.inline = Some(collection);
            return Ok(Role::Of(collection, Part::InlineStart));
        }
        Ok(Role::Setting)
    }

    fn read_inline_part(&mut self, collection: Collection) -> Result<Part<'a>, CompileError> {
        if matches!(
            self.scanner.peek(),
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket | TokenKind::Eof
        ) {
            self.inline = None;
            self.finish(Ending::Newline, 1)?;
            return Ok(Part::InlineEnd);
        }
        let key = match collection {
            Collection::Rules => self.start_rule(),
            Collection::Clients | Collection::Networks => self.scanner.take_key()?,
        };
        self.finish(Ending::Item, 0)?;
        Ok(Part::Row(key))
    }

    fn take_second_key(&mut self) -> Result<Option<Cow<'a, str>>, CompileError> {
        if !self.scanner.take(TokenKind::Dot)? {
            return Ok(None);
        }
        self.scanner.take_key().map(Some)
    }

    /// A bracket that is never closed hides the rest of the file, so it is reported at once.
    fn finish(&mut self, ending: Ending, depth: usize) -> Result<(), CompileError> {
        if self.scanner.finish(ending, depth)? {
            return Ok(());
        }
        let mut rest = Piece::new(self.text, MAX_PIECE_TOKENS);
        if rest.push(self.line_start..self.text.len()).is_ok() {
            rest.parse()?;
        }
        let cause = "this has a bracket that is never closed";
        Err(CompileError::at_offset(self.line_start, cause))
    }

    fn start_rule(&mut self) -> Cow<'a, str> {
        self.rule_count += 1;
        self.rule_key()
    }

    /// The number of the last rule. It is padded, so that rules sort in the order of the file.
    fn rule_key(&self) -> Cow<'a, str> {
        Cow::Owned(format!("{:05}", self.rule_count))
    }
}
