//! Detects a CSV file's separator, its header and the order of its columns.

use super::rows::{Row, rows};
use crate::problem::Problem;
use crate::text::line_at;

/// In the order in which they are tried.
const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header must be within this many rows, and this many bytes, of the top.
const HEADER_SEARCH_ROWS: usize = 50;
const HEADER_SEARCH_BYTES: usize = 1 << 20;

pub(super) struct Layout {
    pub(super) separator: u8,
    /// The header's index among the rows, if there is a header. The rows above it are titles.
    pub(super) header_row: Option<usize>,
    pub(super) columns: Columns,
}

pub(super) struct Columns {
    pub(super) client: usize,
    pub(super) tier: usize,
    pub(super) account: Option<usize>,
    /// How many there are, including those that the import ignores.
    pub(super) count: usize,
}

impl Layout {
    pub(super) fn detect(text: &str) -> Result<Layout, Problem> {
        let top = &text[..text.floor_char_boundary(HEADER_SEARCH_BYTES)];
        for separator in SEPARATORS {
            for (index, row) in rows(top, separator).take(HEADER_SEARCH_ROWS).enumerate() {
                if let Some(columns) = Columns::from_header(text, &row)? {
                    return Ok(Layout {
                        separator,
                        header_row: Some(index),
                        columns,
                    });
                }
            }
        }
        Ok(Layout {
            separator: separator_of_first_row(top),
            header_row: None,
            columns: Columns::WITHOUT_HEADER,
        })
    }

    /// How many rows come before the first client.
    pub(super) fn rows_to_skip(&self) -> usize {
        match self.header_row {
            Some(index) => index + 1,
            None => 0,
        }
    }
}

impl Columns {
    const WITHOUT_HEADER: Columns = Columns {
        client: 0,
        tier: 1,
        account: Some(2),
        count: 3,
    };

    /// Returns `None` if the row is not a header. A header names both the client and the tier.
    fn from_header(text: &str, row: &Row) -> Result<Option<Columns>, Problem> {
        let client = columns_named(row, "client");
        let tier = columns_named(row, "tier");
        let account = columns_named(row, "account");
        if client.is_empty() || tier.is_empty() {
            return Ok(None);
        }
        for (name, found) in [("client", &client), ("tier", &tier), ("account", &account)] {
            if found.len() > 1 {
                let cause = format!("two columns could be the {name}");
                return Err(Problem::at_line(line_at(text, row.offset), cause));
            }
        }
        Ok(Some(Columns {
            client: client[0],
            tier: tier[0],
            account: account.first().copied(),
            count: row.cells.len(),
        }))
    }
}

fn columns_named(header: &Row, name: &str) -> Vec<usize> {
    (0..header.cells.len())
        .filter(|&column| heading_means(&header.cells[column], name))
        .collect()
}

/// `Client ID` and `client_id` mean `client`, and `Plan` means `tier`.
fn heading_means(heading: &str, name: &str) -> bool {
    let heading = heading
        .to_ascii_lowercase()
        .replace([' ', '_', '-', '"'], "");
    if heading == "plan" {
        return name == "tier";
    }
    heading.strip_suffix("id").unwrap_or(&heading) == name
}

/// The first separator that splits the first row, or else a comma.
fn separator_of_first_row(text: &str) -> u8 {
    for separator in SEPARATORS {
        if let Some(row) = rows(text, separator).next()
            && row.cells.len() > 1
        {
            return separator;
        }
    }
    b','
}
