//! The statements of one collection, kept as positions until they are parsed a few at a time.
//!
//! TOML lets a client's statements lie far apart. They are sorted by key, so that all of a row's
//! are in one piece, where the parser merges them and finds duplicates.

use std::mem;
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeString, DeValue};

use super::MAX_PIECE_TOKENS;
use super::piece::Piece;
use super::statements::{Collection, Part};
use crate::compile::value::CompileError;

/// A piece is ended after the row that brings it to this size.
const PIECE_BYTES: usize = 16 << 10;

pub(in crate::compile) struct Rows<'a> {
    file: &'a str,
    collection: Collection,
    runs: Vec<Run>,
    /// The key of each run, one after another.
    keys: String,
    /// Where `[clients]` is.
    header_offset: Option<usize>,
    is_inline: bool,
    has_row_header: bool,
    has_dotted_row: bool,
}

/// Adjacent statements of one row. There may be millions, and a file's offsets fit in 32 bits.
struct Run {
    in_file: Range<u32>,
    in_keys: Range<u32>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(file: &'a str, collection: Collection) -> Rows<'a> {
        Rows {
            file,
            collection,
            runs: Vec::new(),
            keys: String::new(),
            header_offset: None,
            is_inline: false,
            has_row_header: false,
            has_dotted_row: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The settings get the collection's frame, and the first row of each spelling. So the parser
    /// sees there if the collection itself is defined twice.
    pub(super) fn add(
        &mut self,
        part: Part,
        range: Range<usize>,
        settings: &mut Piece,
    ) -> Result<(), CompileError> {
        let goes_in_settings = match &part {
            Part::Header | Part::InlineStart | Part::InlineEnd => true,
            Part::RowHeader(_) => !mem::replace(&mut self.has_row_header, true),
            Part::DottedRow(_) => !mem::replace(&mut self.has_dotted_row, true),
            Part::Row(_) => false,
        };
        if goes_in_settings {
            settings.push(range.clone())?;
        }
        match part {
            Part::Header => self.header_offset = Some(range.start),
            Part::InlineStart | Part::InlineEnd => self.is_inline = true,
            Part::RowHeader(key) | Part::DottedRow(key) | Part::Row(key) => {
                self.add_to_row(&key, range);
            }
        }
        Ok(())
    }

    /// Parses the rows of a table, in the order of their keys.
    pub(in crate::compile) fn for_each_row(
        self,
        mut visit: impl FnMut(Spanned<DeString>, Spanned<DeValue>) -> Result<(), CompileError>,
    ) -> Result<(), CompileError> {
        self.for_each_piece(|value, _| {
            if let DeValue::Table(table) = value.into_inner() {
                for (key, value) in table {
                    visit(key, value)?;
                }
            }
            Ok(())
        })
    }

    /// Gives the collection as each piece has it, and the number of tokens in that piece.
    pub(super) fn for_each_piece(
        mut self,
        mut visit: impl FnMut(Spanned<DeValue>, usize) -> Result<(), CompileError>,
    ) -> Result<(), CompileError> {
        let mut runs = mem::take(&mut self.runs);
        runs.sort_unstable_by_key(|run| self.key_of(run));
        let mut unread = &mut runs[..];
        while !unread.is_empty() {
            let (piece_runs, rest) = unread.split_at_mut(self.runs_in_first_piece(unread));
            unread = rest;
            piece_runs.sort_unstable_by_key(|run| run.in_file.start);
            let piece = if self.is_inline {
                self.join_inline(piece_runs)?
            } else {
                self.join_lines(piece_runs)?
            };
            for (_, value) in piece.parse()?.into_inner() {
                visit(value, piece.token_count())?;
            }
        }
        Ok(())
    }

    fn add_to_row(&mut self, key: &str, range: Range<usize>) {
        let in_file = narrow(range);
        if let Some(last) = self.runs.last_mut()
            && last.in_file.end == in_file.start
            && self.keys[widen(&last.in_keys)] == *key
        {
            last.in_file.end = in_file.end;
            return;
        }
        let key_start = self.keys.len();
        self.keys.push_str(key);
        let in_keys = narrow(key_start..self.keys.len());
        self.runs.push(Run { in_file, in_keys });
    }

    fn key_of(&self, run: &Run) -> &[u8] {
        &self.keys.as_bytes()[widen(&run.in_keys)]
    }

    fn runs_in_first_piece(&self, sorted: &[Run]) -> usize {
        let mut count = 0;
        let mut bytes = 0;
        for row in sorted.chunk_by(|one, other| self.key_of(one) == self.key_of(other)) {
            count += row.len();
            bytes += row.iter().map(|run| run.in_file.len()).sum::<usize>();
            if bytes >= PIECE_BYTES {
                break;
            }
        }
        count
    }

    fn join_lines(&self, runs: &[Run]) -> Result<Piece<'a>, CompileError> {
        let mut piece = Piece::new(self.file, MAX_PIECE_TOKENS);
        let mut header_offset = self.header_offset;
        for run in runs {
            let range = widen(&run.in_file);
            if header_offset.is_some_and(|offset| offset < range.start) {
                piece.push_text(&format!("[{}]\n", self.collection.name()));
                header_offset = None;
            }
            piece.push(range)?;
        }
        Ok(piece)
    }

    fn join_inline(&self, runs: &[Run]) -> Result<Piece<'a>, CompileError> {
        let (start, end) = match self.collection {
            Collection::Rules => ("= [", "]"),
            Collection::Clients | Collection::Networks => ("= {", "}"),
        };
        let mut piece = Piece::new(self.file, MAX_PIECE_TOKENS);
        piece.push_text(self.collection.name());
        piece.push_text(start);
        for run in runs {
            piece.push(widen(&run.in_file))?;
        }
        piece.push_text(end);
        Ok(piece)
    }
}

fn narrow(range: Range<usize>) -> Range<u32> {
    range.start as u32..range.end as u32
}

fn widen(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}
