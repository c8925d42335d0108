//! Writes clients as CSV that is safe in a spreadsheet, and that an import reads as the same clients.

use std::fs::File;
use std::io::{self, Seek};

use crate::db::listing::{self, Filter, ListedClient};
use crate::problem::Problem;
use crate::service::Control;
use crate::spreadsheet::{EXPORT_HEADER, escape};

impl Control {
    /// The result is a temporary file, so that a slow download does not hold a snapshot of the
    /// database, which would make its log grow.
    pub(crate) fn export_clients(
        &self,
        filter: &Filter,
        limit: Option<u32>,
    ) -> Result<File, Problem> {
        let file = tempfile::tempfile_in(self.folder()).map_err(export_failed)?;
        let mut out = csv::Writer::from_writer(file);
        out.write_record(EXPORT_HEADER).map_err(export_failed)?;
        listing::for_each(&self.open_reader()?, filter, limit, |client| {
            for cell in cells_of(client) {
                out.write_field(&*escape(&cell)).map_err(export_failed)?;
            }
            out.write_record(None::<&str>).map_err(export_failed)
        })?;
        let mut file = out
            .into_inner()
            .map_err(|error| export_failed(error.into_error()))?;
        file.rewind().map_err(export_failed)?;
        Ok(file)
    }
}

pub(crate) fn export_failed(error: impl Into<io::Error>) -> Problem {
    let error = error.into();
    Problem::internal(format_args!(
        "cannot keep the export in a temporary file: {error}"
    ))
}

fn cells_of(client: ListedClient) -> [String; EXPORT_HEADER.len()] {
    let mut overrides = Vec::new();
    for (rule, own) in client.overrides {
        let mut text = format!("{rule}: [{}]", own.limits.join(", "));
        if let Some(until) = own.until {
            text += &format!(" until {until}");
        }
        overrides.push(text);
    }
    let mut blocked_until = String::new();
    let mut reason = String::new();
    if let Some(block) = client.block {
        blocked_until = block
            .until
            .map_or("forever".into(), |until| until.to_string());
        // A line break would look like a stray quote to an import, and a space could hide a formula.
        reason = block.reason.unwrap_or_default();
        reason = reason.replace(char::is_control, " ").trim().into();
    }
    [
        client.id,
        client.tier.unwrap_or_default(),
        client.account.unwrap_or_default(),
        client.billing_start.unwrap_or_default(),
        overrides.join(" / "),
        blocked_until,
        reason,
    ]
}
