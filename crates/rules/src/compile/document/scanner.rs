//! Steps through the tokens of a TOML file, to find where its keys and statements end.

use std::borrow::Cow;

use toml_parser::lexer::{Lexer, Token, TokenKind};
use toml_parser::{ParseError, Raw, Source};

use crate::compile::value::CompileError;

pub(super) struct Scanner<'a> {
    source: Source<'a>,
    lexer: Lexer<'a>,
    /// The token that has not been passed yet. At the end, it stays `Eof`.
    next: Token,
}

/// What ends a statement, outside its own brackets.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Newline,
    /// A comma, which is passed, or the bracket that closes the list, which is not.
    Item,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Scanner<'a> {
        let source = Source::new(text);
        let mut lexer = source.lex();
        let next = lexer.next().expect("even an empty text has an end");
        Scanner {
            source,
            lexer,
            next,
        }
    }

    pub(super) fn peek(&self) -> TokenKind {
        self.next.kind()
    }

    /// Where the next token starts.
    pub(super) fn offset(&self) -> usize {
        self.next.span().start()
    }

    /// Passes one token. Comments and line ends are checked here, since pieces leave them out.
    pub(super) fn advance(&mut self) -> Result<(), CompileError> {
        let mut error: Option<ParseError> = None;
        match self.peek() {
            TokenKind::Comment => self.raw().decode_comment(&mut error),
            TokenKind::Newline => self.raw().decode_newline(&mut error),
            _ => {}
        }
        if let Some(error) = error {
            let span = error.unexpected().unwrap_or(self.next.span());
            let cause = "a control character must be in a string, and escaped";
            return Err(CompileError::at_offset(span.start(), cause));
        }
        if let Some(token) = self.lexer.next() {
            self.next = token;
        }
        Ok(())
    }

    /// Passes spaces, and then the next token if it is of this kind.
    pub(super) fn take(&mut self, kind: TokenKind) -> Result<bool, CompileError> {
        self.skip_spaces()?;
        if self.peek() != kind {
            return Ok(false);
        }
        self.advance()?;
        Ok(true)
    }

    /// Passes one part of a dotted key. A faulty one is reported when its statement is parsed.
    pub(super) fn take_key(&mut self) -> Result<Cow<'a, str>, CompileError> {
        self.skip_spaces()?;
        let mut key = Cow::Borrowed("");
        if self.peek() == TokenKind::Atom || self.peek().encoding().is_some() {
            self.raw().decode_key(&mut key, &mut ());
            self.advance()?;
        }
        Ok(key)
    }

    /// Passes spaces, comments and line ends.
    pub(super) fn skip_blanks(&mut self) -> Result<(), CompileError> {
        while matches!(
            self.peek(),
            TokenKind::Whitespace | TokenKind::Comment | TokenKind::Newline
        ) {
            self.advance()?;
        }
        Ok(())
    }

    /// Passes the rest of a statement, in which `depth` brackets are open. It returns false if the
    /// file ends inside a bracket.
    pub(super) fn finish(
        &mut self,
        ending: Ending,
        mut depth: usize,
    ) -> Result<bool, CompileError> {
        loop {
            let kind = self.peek();
            match kind {
                TokenKind::Eof => return Ok(depth == 0),
                TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => depth += 1,
                TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                    if depth == 0 && ending == Ending::Item {
                        return Ok(true);
                    }
                    depth = depth.saturating_sub(1);
                }
                _ => {}
            }
            self.advance()?;
            let last_kind = match ending {
                Ending::Newline => TokenKind::Newline,
                Ending::Item => TokenKind::Comma,
            };
            if depth == 0 && kind == last_kind {
                return Ok(true);
            }
        }
    }

    fn skip_spaces(&mut self) -> Result<(), CompileError> {
        if self.peek() == TokenKind::Whitespace {
            self.advance()?;
        }
        Ok(())
    }

    fn raw(&self) -> Raw<'a> {
        let raw = self.source.get(self.next);
        raw.expect("the token is from this source")
    }
}
