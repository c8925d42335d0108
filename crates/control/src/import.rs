//! Reads clients from CSV, as spreadsheets and billing systems save it.

mod layout;
mod rows;

use std::fmt::Display;

use tollgate_rules::RuleSet;

use self::layout::Layout;
use self::rows::{Row, rows, unquote};
use crate::entry::{Entry, EntryError, MAX_CLIENTS, assign_tier};
use crate::problem::Problem;
use crate::text::{LINE_BREAKS, line_at};

/// Added to an error in the first row of a file with no header, as that row may be meant as one.
const HEADER_HINT: &str = " (a header must name the columns client and tier)";

#[derive(Debug, thiserror::Error)]
enum RowError {
    #[error("this client is above the header")]
    AboveHeader,
    #[error("there may be {MAX_CLIENTS} clients at most")]
    TooManyClients,
    #[error("this row has more than {expected} columns")]
    TooManyColumns { expected: usize },
    #[error("a quote is not closed")]
    UnclosedQuote,
    #[error("this row has no tier")]
    NoTier,
    #[error("a spreadsheet has rounded this id: format the column as text")]
    RoundedId,
    #[error("line {earlier_line} gives this client another tier or account")]
    Conflict { earlier_line: usize },
    #[error(transparent)]
    Entry(#[from] EntryError),
}

/// An entry, and the offset of the row that it came from.
struct LocatedEntry {
    entry: Entry,
    offset: usize,
}

/// Returns every client in a file, or the first error.
/// The clients are sorted by digest, which is the order that the database writes fastest.
pub(crate) fn read_clients(text: &str, rules: &RuleSet) -> Result<Vec<Entry>, Problem> {
    let file = CsvFile {
        text,
        rules,
        layout: Layout::detect(text)?,
    };
    file.check_titles()?;
    let mut entries = file.read_entries()?;
    let Some(last) = entries.last() else {
        return Err(Problem::bad_request("the file has no clients"));
    };
    file.check_last_quote(last.offset)?;
    entries.sort_unstable_by_key(|located| (located.entry.digest, located.offset));
    file.check_duplicates(&entries)?;
    Ok(entries.into_iter().map(|located| located.entry).collect())
}

struct CsvFile<'a> {
    text: &'a str,
    rules: &'a RuleSet,
    layout: Layout,
}

impl CsvFile<'_> {
    fn rows(&self) -> impl Iterator<Item = Row> {
        rows(self.text, self.layout.separator)
    }

    fn problem_at(&self, offset: usize, cause: impl Display) -> Problem {
        Problem::at_line(line_at(self.text, offset), cause)
    }

    /// The rows above the header are skipped, so a client among them would be lost silently.
    fn check_titles(&self) -> Result<(), Problem> {
        let title_count = self.layout.header_row.unwrap_or(0);
        for row in self.rows().take(title_count) {
            if self.looks_like_client(row.cells.iter()) {
                return Err(self.problem_at(row.offset, RowError::AboveHeader));
            }
        }
        Ok(())
    }

    fn read_entries(&self) -> Result<Vec<LocatedEntry>, Problem> {
        let mut entries = Vec::new();
        for row in self.rows().skip(self.layout.rows_to_skip()) {
            let offset = row.offset;
            if entries.len() >= MAX_CLIENTS {
                return Err(self.problem_at(offset, RowError::TooManyClients));
            }
            match self.read_entry(&row) {
                Ok(entry) => entries.push(LocatedEntry { entry, offset }),
                Err(error) if entries.is_empty() && self.layout.header_row.is_none() => {
                    return Err(self.problem_at(offset, format!("{error}{HEADER_HINT}")));
                }
                Err(error) => return Err(self.problem_at(offset, error)),
            }
        }
        Ok(entries)
    }

    fn read_entry(&self, row: &Row) -> Result<Entry, RowError> {
        let columns = &self.layout.columns;
        let mut extra_cells = row.cells.iter().skip(columns.count);
        if extra_cells.any(|cell| !cell.is_empty()) {
            return Err(RowError::TooManyColumns {
                expected: columns.count,
            });
        }
        if row.cells.iter().any(|cell| self.contains_rows(cell)) {
            return Err(RowError::UnclosedQuote);
        }
        let tier = row.cell(columns.tier);
        if tier.is_empty() {
            return Err(RowError::NoTier);
        }
        let id = row.cell(columns.client);
        if is_rounded_number(id) {
            return Err(RowError::RoundedId);
        }
        let account = columns.account.map(|column| row.cell(column));
        Ok(Entry::new(self.rules, id, tier, account)?)
    }

    /// Whether a stray quote has made the rows that follow it a part of this cell.
    fn contains_rows(&self, cell: &str) -> bool {
        if !cell.contains(LINE_BREAKS) {
            return false;
        }
        let separator = char::from(self.layout.separator);
        cell.split(LINE_BREAKS)
            .any(|line| self.looks_like_client(line.split(separator)))
    }

    /// Whether these cells have a known tier in the tier's column.
    fn looks_like_client<'a>(&self, mut cells: impl Iterator<Item = &'a str>) -> bool {
        let Some(tier) = cells.nth(self.layout.columns.tier) else {
            return false;
        };
        assign_tier(self.rules, unquote(tier.trim()), None).is_ok()
    }

    /// A quote that is never closed makes the rest of the file a part of the last row.
    fn check_last_quote(&self, last_offset: usize) -> Result<(), Problem> {
        let last_row = &self.text[last_offset..];
        let has_odd_quotes = last_row.matches('"').count() % 2 == 1;
        if has_odd_quotes && last_row.trim().contains(LINE_BREAKS) {
            return Err(self.problem_at(last_offset, RowError::UnclosedQuote));
        }
        Ok(())
    }

    /// A client may be listed twice, but only with the same tier and account.
    fn check_duplicates(&self, sorted: &[LocatedEntry]) -> Result<(), Problem> {
        let first_conflict = sorted
            .array_windows()
            .filter(|[earlier, later]| earlier.entry.digest == later.entry.digest)
            .filter(|[earlier, later]| earlier.entry.assignment != later.entry.assignment)
            .min_by_key(|[_, later]| later.offset);
        if let Some([earlier, later]) = first_conflict {
            let earlier_line = line_at(self.text, earlier.offset);
            return Err(self.problem_at(later.offset, RowError::Conflict { earlier_line }));
        }
        Ok(())
    }
}

/// Whether an id looks like `1.23457E+15`, which has lost its last digits.
fn is_rounded_number(id: &str) -> bool {
    let Some((mantissa, exponent)) = id.split_once("E+").or(id.split_once("e+")) else {
        return false;
    };
    mantissa.replace(',', ".").parse::<f64>().is_ok() && exponent.parse::<u8>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::decode;

    const RULES: &str = r#"rules = [{ name = "api", tiers = { pro = [], free = [] } }]"#;

    /// One sorted line for each client.
    fn import(bytes: &[u8]) -> Result<Vec<String>, Problem> {
        let rules = RuleSet::parse(RULES).unwrap();
        let mut lines = Vec::new();
        for Entry { id, assignment, .. } in read_clients(&decode(bytes)?, &rules)? {
            lines.push(format!("{id} {} {:?}", assignment.tier, assignment.account));
        }
        lines.sort();
        lines.dedup();
        Ok(lines)
    }

    fn utf16_with_bom(text: &str) -> Vec<u8> {
        let text = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }

    #[track_caller]
    fn assert_refused(bytes: &[u8], expected_start: &str) {
        let detail = import(bytes).unwrap_err().detail;
        assert!(detail.starts_with(expected_start), "{detail}");
    }

    #[test]
    fn a_file_as_people_save_it_reads_as_a_clean_one() {
        let expected = [r#"007 pro Some("Café, Inc")"#, "k2 free None"];
        for text in [
            "client,tier,account\n007,pro,\"Café, Inc\"\nk2,free,\n",
            "007,pro,\"Café, Inc\"\nk2,free",
            "\u{feff}Client;Tier;Account\r\n007;PRO;Café, Inc\r\n;;\r\n\r\n k2 ; Free ;\r\n",
            "sep=;\rPlans, December\r\rAccount ID;Note;Plan;Client ID\r\
             Café, Inc;\"two\rlines\";pro;007\r;;free;k2\r",
            "\t\t\t\n\tclient\ttier\taccount\n\t007\tpro\tCafé, Inc\t\n\tk2\tfree\n\tk2\tfree\n",
            "\"client\"| \"tier\"| \"account\"\n\
             \"007\"| \"pro\"| \"Café, Inc\"\n\
             \"k2\"| \"free\"| \"\"",
        ] {
            assert_eq!(import(text.as_bytes()).expect(text), expected, "{text}");
            let utf16 = utf16_with_bom(text);
            assert_eq!(import(&utf16).expect(text), expected, "{text}");
        }
    }

    #[test]
    fn an_invalid_row_is_reported_with_its_line() {
        assert_refused(
            b"client,tier\r\n\r\nk1,pro\r\n\r\nk2,gold\r\n",
            "line 5: the tier \"gold\"",
        );
        assert_refused(b"client,tier\rk1,pro\rk2\r", "line 3: this row has no tier");
        assert_refused(b"client,tier\n,pro\n", "line 2: a client's id");
        assert_refused(
            b"client,tier,account\nk1,pro,Acme, Inc\n",
            "line 2: this row has more than 3",
        );
        assert_refused(
            b"k1,pro\nk2,pro\nk1,free\n",
            "line 3: line 1 gives this client another",
        );
        assert_refused(
            b"client,tier\n1.23457E+15,pro\n",
            "line 2: a spreadsheet has rounded",
        );
        assert_refused(
            b"client,tier,account\nk1,pro,\nk2,pro,Caf\xe9\n",
            "line 3: this is not UTF-8",
        );
    }

    #[test]
    fn a_stray_quote_does_not_hide_the_rows_after_it() {
        assert_refused(
            b"client,tier,note\nk1,pro,\"oops\nk2,pro,\n",
            "line 2: a quote is not closed",
        );
        assert_refused(
            b"client,tier,note\nk1,pro,\"5 inch\nk2,pro,6\"\nk3,pro,\n",
            "line 2: a quote is not closed",
        );
    }

    #[test]
    fn a_header_that_is_ambiguous_unknown_misplaced_or_alone_is_refused() {
        assert_refused(
            b"client,tier,plan\nk1,pro,pro\n",
            "line 1: two columns could be the tier",
        );
        assert_refused(b"key,level\nk1,pro\n", "line 1: the tier \"level\"");
        assert_refused(
            b"k1,pro\nclient,tier\nk2,pro\n",
            "line 1: this client is above",
        );
        assert_refused(b"client,tier\n", "the file has no clients");
    }
}
