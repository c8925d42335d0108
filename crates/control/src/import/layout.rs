//! Detects a CSV file's separator, its header and the order of its columns.

use super::error::{ImportError, RowError};
use super::options::ImportOptions;
use super::rows::{Row, Rows};
use crate::spreadsheet::EXPORT_HEADER;

/// In the order in which they are tried.
const SEPARATORS: [u8; 4] = *b",;\t|";
/// The header must be within this many rows, and this many bytes, of the top.
const HEADER_SEARCH_ROWS: usize = 50;
pub(super) const HEADER_SEARCH_BYTES: u64 = 512 << 10;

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
    pub(super) billing_start: Option<usize>,
    /// Whether the billing start's heading says so, as `Start (UTC)` does.
    pub(super) is_start_in_utc: bool,
    /// Whether these are the columns that the service exports.
    pub(super) is_export: bool,
    /// How many there are, including those that the import ignores.
    pub(super) count: usize,
}

impl Layout {
    /// `top` is the start of the file.
    pub(super) fn detect(top: &str, options: &ImportOptions) -> Result<Layout, ImportError> {
        for separator in SEPARATORS {
            let mut rows = Rows::new(top.as_bytes(), separator);
            for index in 0..HEADER_SEARCH_ROWS {
                let Some(row) = rows.next_row()? else {
                    break;
                };
                let header = Header { row, options };
                if let Some(columns) = header.columns().map_err(|cause| cause.at(row.offset))? {
                    return Ok(Layout {
                        separator,
                        header_row: Some(index),
                        columns,
                    });
                }
            }
        }
        if named_headings(options).next().is_some() {
            let client = options.client.as_deref().unwrap_or("client");
            let tier = options.tier.as_deref().unwrap_or("tier");
            let wanted = format!("both of the columns {client:?} and {tier:?}");
            return Err(ImportError::NoColumns(wanted));
        }
        Ok(Layout {
            separator: separator_of_first_row(top)?,
            header_row: None,
            columns: Columns::WITHOUT_HEADER,
        })
    }
}

impl Columns {
    const WITHOUT_HEADER: Columns = Columns {
        client: 0,
        tier: 1,
        account: Some(2),
        billing_start: None,
        is_start_in_utc: false,
        is_export: false,
        count: 3,
    };

    /// Those that the import reads.
    pub(super) fn used(&self) -> impl Iterator<Item = usize> {
        let optional = [self.account, self.billing_start].into_iter().flatten();
        [self.client, self.tier].into_iter().chain(optional)
    }
}

/// A row that may be the header.
struct Header<'a> {
    row: &'a Row,
    options: &'a ImportOptions,
}

impl Header<'_> {
    /// Returns `None` if the row is not a header. A header names both the client and the tier.
    fn columns(&self) -> Result<Option<Columns>, RowError> {
        let client = self.find("client", self.options.client.as_deref());
        let tier = self.find("tier", self.options.tier.as_deref());
        if client.is_empty() || tier.is_empty() {
            return Ok(None);
        }
        let client = only_column("client", &client)?;
        let tier = only_column("tier", &tier)?;
        let account = self.find_optional("account", self.options.account.as_deref())?;
        let billing_start =
            self.find_optional("billing_start", self.options.billing_start.as_deref())?;
        let start_heading = billing_start.map(|column| simplified(self.row.cell(column)));
        Ok(Some(Columns {
            client,
            tier,
            account,
            billing_start,
            is_start_in_utc: start_heading.is_some_and(|heading| heading.ends_with("(utc)")),
            is_export: self.row.cells().eq(EXPORT_HEADER),
            count: self.row.width(),
        }))
    }

    fn find_optional(
        &self,
        field: &'static str,
        named: Option<&str>,
    ) -> Result<Option<usize>, RowError> {
        if named.is_none() && self.options.is_foreign() {
            return Ok(None);
        }
        let found = self.find(field, named);
        if !found.is_empty() {
            return only_column(field, &found).map(Some);
        }
        match named {
            None | Some("") => Ok(None),
            Some(name) => Err(RowError::MissingColumn(name.into())),
        }
    }

    /// The columns that could be a field. `named` is the heading that the query gives for it.
    fn find(&self, field: &str, named: Option<&str>) -> Vec<usize> {
        let Some(name) = named else {
            // A column that the query names, such as `?client=Account ID`, has no second meaning.
            return self.columns_where(|heading| {
                heading_means(heading, field)
                    && !named_headings(self.options).any(|name| is_same_heading(heading, name))
            });
        };
        let exact = self.columns_where(|heading| heading == name);
        if !exact.is_empty() {
            return exact;
        }
        self.columns_where(|heading| is_same_heading(heading, name))
    }

    fn columns_where(&self, matches: impl Fn(&str) -> bool) -> Vec<usize> {
        let mut columns = Vec::new();
        for (column, heading) in self.row.cells().enumerate() {
            if !heading.is_empty() && matches(heading) {
                columns.push(column);
            }
        }
        columns
    }
}

fn only_column(field: &'static str, found: &[usize]) -> Result<usize, RowError> {
    match found {
        [column] => Ok(*column),
        _ => Err(RowError::AmbiguousColumn(field)),
    }
}

fn named_headings(options: &ImportOptions) -> impl Iterator<Item = &str> {
    let named = [
        &options.client,
        &options.tier,
        &options.account,
        &options.billing_start,
    ];
    named
        .into_iter()
        .filter_map(Option::as_deref)
        .filter(|name| !name.is_empty())
}

/// `Client ID` and `client_id` mean `client`, and `Plan` means `tier`.
fn heading_means(heading: &str, field: &str) -> bool {
    let heading = simplified(heading);
    match heading.as_str() {
        "plan" => field == "tier",
        "billingstart" | "billingstartdate" | "billingstart(utc)" => field == "billing_start",
        _ => heading.strip_suffix("id").unwrap_or(&heading) == field,
    }
}

fn is_same_heading(one: &str, other: &str) -> bool {
    simplified(one) == simplified(other)
}

/// Without letter case, and without what stands between words.
fn simplified(heading: &str) -> String {
    let is_noise = |character: char| character.is_whitespace() || "_-\"".contains(character);
    heading.to_lowercase().replace(is_noise, "")
}

/// The first separator that splits the first row, or else a comma.
fn separator_of_first_row(text: &str) -> Result<u8, ImportError> {
    for separator in SEPARATORS {
        if let Some(row) = Rows::new(text.as_bytes(), separator).next_row()?
            && row.width() > 1
        {
            return Ok(separator);
        }
    }
    Ok(b',')
}
