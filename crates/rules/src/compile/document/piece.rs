//! A small TOML document that is made of some of a file's statements.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use crate::compile::BYTE_ORDER_MARK;
use crate::compile::value::CompileError;

/// It leaves out comments and blank lines. What it parses has the file's positions.
pub(super) struct Piece<'a> {
    file: &'a str,
    text: String,
    /// Where each run of text was copied from, in the order of the piece.
    origins: Vec<Origin>,
    token_count: usize,
    max_tokens: usize,
}

struct Origin {
    piece_offset: usize,
    file_offset: usize,
}

impl<'a> Piece<'a> {
    pub(super) fn new(file: &'a str, max_tokens: usize) -> Piece<'a> {
        Piece {
            file,
            text: String::new(),
            origins: Vec::new(),
            token_count: 0,
            max_tokens,
        }
    }

    /// Copies whole statements from the file.
    pub(super) fn push(&mut self, range: Range<usize>) -> Result<(), CompileError> {
        let statements = &self.file[range.clone()];
        // The lexer would skip it.
        if statements.starts_with(BYTE_ORDER_MARK) {
            let cause = "a byte order mark may only be at the start of the file";
            return Err(CompileError::at_offset(range.start, cause));
        }
        let mut copied_end = None;
        for token in Source::new(statements).lex() {
            match token.kind() {
                TokenKind::Comment | TokenKind::Eof => continue,
                TokenKind::Whitespace | TokenKind::Newline if self.text.ends_with('\n') => continue,
                TokenKind::Whitespace | TokenKind::Newline => {}
                _ => self.count_token(range.start)?,
            }
            let span = token.span();
            if copied_end != Some(span.start()) {
                self.origins.push(Origin {
                    piece_offset: self.text.len(),
                    file_offset: range.start + span.start(),
                });
            }
            self.text.push_str(&statements[span.start()..span.end()]);
            copied_end = Some(span.end());
        }
        Ok(())
    }

    /// Adds text that is not from the file.
    pub(super) fn push_text(&mut self, text: &str) {
        self.text.push_str(text);
    }

    pub(super) fn token_count(&self) -> usize {
        self.token_count
    }

    pub(super) fn into_text(self) -> String {
        self.text
    }

    /// An error has only the parser's message. Its full report quotes the line, which may hold an
    /// API key.
    pub(super) fn parse(&self) -> Result<Spanned<DeTable<'_>>, CompileError> {
        match DeTable::parse(&self.text) {
            Ok(table) => Ok(Spanned::new(0..0, self.locate_table(table.into_inner()))),
            Err(error) => {
                let offset = self.file_offset(error.span().unwrap_or_default().start);
                Err(CompileError::at_offset(offset, error.message()))
            }
        }
    }

    fn count_token(&mut self, statement_start: usize) -> Result<(), CompileError> {
        self.token_count += 1;
        if self.token_count > self.max_tokens {
            let cause = format!(
                "the settings, or one rule or client, may have {} keys, values and marks at most",
                self.max_tokens
            );
            return Err(CompileError::at_offset(statement_start, cause));
        }
        Ok(())
    }

    fn locate_table<'t>(&self, table: DeTable<'t>) -> DeTable<'t> {
        let mut located = DeTable::new();
        for (key, value) in table {
            let key = Spanned::new(self.file_span(key.span()), key.into_inner());
            located.insert(key, self.locate_value(value));
        }
        located
    }

    fn locate_value<'t>(&self, value: Spanned<DeValue<'t>>) -> Spanned<DeValue<'t>> {
        let span = self.file_span(value.span());
        let value = match value.into_inner() {
            DeValue::Table(table) => DeValue::Table(self.locate_table(table)),
            DeValue::Array(items) => {
                let items = items.into_iter().map(|item| self.locate_value(item));
                DeValue::Array(items.collect())
            }
            scalar => scalar,
        };
        Spanned::new(span, value)
    }

    /// Errors use only the start of a span.
    fn file_span(&self, span: Range<usize>) -> Range<usize> {
        let start = self.file_offset(span.start);
        start..start
    }

    fn file_offset(&self, offset: usize) -> usize {
        let count_before = self
            .origins
            .partition_point(|origin| origin.piece_offset <= offset);
        match self.origins.get(count_before.saturating_sub(1)) {
            Some(origin) => origin.file_offset + offset.saturating_sub(origin.piece_offset),
            None => 0,
        }
    }
}
