//! Checks the rows of a file, and stages their clients.

use std::collections::BTreeSet;
use std::io::Read;

use tollgate_rules::RuleSet;

use super::error::{ImportError, MAX_ROW_BYTES, RowError};
use super::layout::{HEADER_SEARCH_BYTES, Layout};
use super::options::{Blank, ImportOptions};
use super::rows::{Row, Rows, unquote};
use super::staging::{StagedFile, Staging};
use super::upload::Upload;
use crate::entry::{Entry, MAX_CLIENTS, assign_tier};
use crate::problem::Problem;
use crate::spreadsheet::{is_rounded_number, unescape};

const LINE_BREAKS: [char; 2] = ['\r', '\n'];

/// Returns every client in a file, or the first error.
pub(crate) fn stage(
    mut upload: Upload,
    options: &ImportOptions,
    rules: &RuleSet,
) -> Result<StagedFile, Problem> {
    try_stage(&mut upload, options, rules).map_err(|error| upload.problem(&error))
}

fn try_stage(
    upload: &mut Upload,
    options: &ImportOptions,
    rules: &RuleSet,
) -> Result<StagedFile, ImportError> {
    upload.finish()?;
    let layout = Layout::detect(&upload.excerpt(0, HEADER_SEARCH_BYTES)?, options)?;
    // An export has a row with no tier for a client that has only a block or an override.
    let usual_blank = layout.columns.is_export.then_some(Blank::Skip);
    let file = CsvFile {
        upload,
        rules,
        keeps_accounts: options.is_foreign() && layout.columns.account.is_none(),
        layout,
        blank: options.blank.or(usual_blank),
    };
    let staged = file.read()?;
    staged.staging.sort_and_check()?;
    Ok(staged)
}

struct CsvFile<'a> {
    upload: &'a Upload,
    rules: &'a RuleSet,
    layout: Layout,
    blank: Option<Blank>,
    keeps_accounts: bool,
}

impl CsvFile<'_> {
    fn read(&self) -> Result<StagedFile, ImportError> {
        let mut rows = Rows::new(self.upload.read_from(0)?, self.layout.separator);
        self.skip_header(&mut rows)?;
        let staging = Staging::new()?;
        let mut appender = staging.appender()?;
        let mut tiers = BTreeSet::new();
        let mut imported = 0;
        let mut skipped = 0;
        let mut last_offset = None;
        let mut last_width = 0;
        while let Some(row) = rows.next_row()? {
            let may_be_header = last_offset.is_none() && self.layout.header_row.is_none();
            last_offset = Some(row.offset);
            last_width = row.width();
            match self.read_entry(row) {
                Ok(Some(_)) if imported == MAX_CLIENTS => {
                    return Err(RowError::TooManyClients.at(row.offset));
                }
                Ok(Some(entry)) => {
                    appender.append(&entry, row.offset)?;
                    tiers.insert(entry.assignment.tier);
                    imported += 1;
                }
                Ok(None) => skipped += 1,
                Err(cause) if may_be_header => {
                    return Err(RowError::InFirstRow(cause.into()).at(row.offset));
                }
                Err(cause) => return Err(cause.at(row.offset)),
            }
        }
        drop(appender);
        match last_offset {
            Some(offset) => self.check_last_row(offset, last_width)?,
            None if self.layout.columns.is_export => {}
            None => return Err(ImportError::NoClients),
        }
        Ok(StagedFile {
            staging,
            tiers,
            has_billing_starts: self.layout.columns.billing_start.is_some(),
            keeps_accounts: self.keeps_accounts,
            imported,
            skipped,
        })
    }

    /// The rows above the header are skipped too, so a client among them would be lost silently.
    fn skip_header(&self, rows: &mut Rows<impl Read>) -> Result<(), ImportError> {
        let Some(title_count) = self.layout.header_row else {
            return Ok(());
        };
        for _ in 0..title_count {
            if let Some(row) = rows.next_row()?
                && self.looks_like_client(row.cells())
            {
                return Err(RowError::AboveHeader.at(row.offset));
            }
        }
        rows.next_row()?;
        Ok(())
    }

    /// Returns `None` for a row that is skipped.
    fn read_entry(&self, row: &Row) -> Result<Option<Entry>, RowError> {
        self.check_shape(row)?;
        let columns = &self.layout.columns;
        let id = row.cell(columns.client);
        if id.is_empty() && self.blank.is_some() {
            return Ok(None);
        }
        let mut tier = unescape(row.cell(columns.tier));
        if tier.is_empty() {
            match self.blank {
                None => return Err(RowError::NoTier),
                Some(Blank::Skip) => return Ok(None),
                Some(Blank::Default) => tier = self.rules.default_tier(),
            }
        }
        if is_rounded_number(id) {
            return Err(RowError::RoundedId);
        }
        let account = columns.account.map(|column| unescape(row.cell(column)));
        let entry = Entry::new(self.rules, unescape(id), tier, account)?;
        let start = columns.billing_start.map(|column| row.cell(column));
        if let Some(time) = start
            && columns.is_start_in_utc
            && lacks_zone(time)
        {
            return Ok(Some(entry.with_billing_start(Some(&format!("{time}Z")))?));
        }
        Ok(Some(entry.with_billing_start(start)?))
    }

    fn check_shape(&self, row: &Row) -> Result<(), RowError> {
        let expected = self.layout.columns.count;
        if row.cells().skip(expected).any(|cell| !cell.is_empty()) {
            return Err(RowError::TooManyColumns { expected });
        }
        let mut used = self.layout.columns.used().map(|column| row.cell(column));
        if used.any(|cell| cell.contains(char::REPLACEMENT_CHARACTER)) {
            return Err(RowError::NotText);
        }
        if row.cells().any(|cell| self.contains_rows(cell)) {
            return Err(RowError::UnclosedQuote);
        }
        Ok(())
    }

    /// Whether a stray quote has made the rows that follow it a part of this cell.
    fn contains_rows(&self, cell: &str) -> bool {
        if !cell.contains(LINE_BREAKS) {
            return false;
        }
        let separator = char::from(self.layout.separator);
        cell.split(LINE_BREAKS).any(|line| {
            let cells = line.split(separator);
            cells.clone().count() >= self.layout.columns.count && self.looks_like_client(cells)
        })
    }

    /// Whether these cells have a known tier in the tier's column.
    fn looks_like_client<'a>(&self, mut cells: impl Iterator<Item = &'a str>) -> bool {
        let Some(tier) = cells.nth(self.layout.columns.tier) else {
            return false;
        };
        assign_tier(self.rules, unquote(tier.trim()), None).is_ok()
    }

    fn check_last_row(&self, offset: u64, width: usize) -> Result<(), ImportError> {
        let text = self.upload.excerpt(offset, MAX_ROW_BYTES)?;
        // A quote that is never closed makes the rest of the file a part of the last row.
        let has_odd_quotes = text.matches('"').count() % 2 == 1;
        if has_odd_quotes && text.trim().contains(LINE_BREAKS) {
            return Err(RowError::UnclosedQuote.at(offset));
        }
        let is_cut_short = width <= self.layout.columns.tier && !text.ends_with(LINE_BREAKS);
        if is_cut_short && self.blank == Some(Blank::Default) {
            return Err(RowError::CutShort.at(offset));
        }
        Ok(())
    }
}

/// Whether there is a time of day with nothing after it, as in `2026-01-14 09:30`.
fn lacks_zone(time: &str) -> bool {
    let Some((_, after_hour)) = time.split_once(':') else {
        return false;
    };
    after_hour
        .chars()
        .all(|character| character.is_ascii_digit() || ":.".contains(character))
}
