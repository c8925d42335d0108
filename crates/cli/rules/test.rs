//! `tollgate rules test`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use tollgate_engine::source::load_rules;
use tollgate_replay::{Cases, MAX_CASES_BYTES};
use tollgate_rules::Visibility;

/// Enough for the parser to see that a file is too large, after it has dropped a byte order mark.
const MAX_READ_BYTES: u64 = MAX_CASES_BYTES as u64 + 4;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The rules file
    file: PathBuf,
    /// A TOML file of cases: requests, and the statuses that they should get
    cases: PathBuf,
}

pub(crate) fn run(flags: Flags) -> anyhow::Result<()> {
    let rules = load_rules(&flags.file, Visibility::RequestsAndResponses)?;
    let name = flags.cases.display();
    let text = File::open(&flags.cases)
        .and_then(|file| io::read_to_string(file.take(MAX_READ_BYTES)))
        .with_context(|| format!("cannot read {name}"))?;
    let cases = Cases::parse(&text, rules).with_context(|| name.to_string())?;

    let mut out = io::stdout().lock();
    let mut passed = 0;
    let mut failed = 0;
    for result in cases.run() {
        match result.failure {
            None => {
                passed += 1;
                writeln!(out, "ok    {}", result.name)?;
            }
            Some(failure) => {
                failed += 1;
                writeln!(out, "FAIL  {} ({name}, line {})", result.name, result.line)?;
                writeln!(out, "      {failure}")?;
            }
        }
    }
    writeln!(out, "{passed} passed, {failed} failed")?;
    ensure!(failed == 0, "{failed} of the cases in {name} failed");
    Ok(())
}
