//! `tollgate rules`.

mod apply;
mod explain;
mod test;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use tollgate_engine::source::load_rules;
use tollgate_rules::{Visibility, plural};

use crate::replay;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Check a rules file
    Check(CheckFlags),
    /// Show a request's identity, tier, matching rules and store keys
    Explain(explain::Flags),
    /// Run a file of test cases against a rules file, on a manual clock
    Test(test::Flags),
    /// Run an access log through a rules file, and report who would have been denied
    Replay(replay::Flags),
    /// Put a rules file in force at a rules service, with the token in TOLLGATE_ADMIN_TOKEN
    Apply(apply::Flags),
}

#[derive(clap::Args)]
pub(crate) struct CheckFlags {
    /// The rules file
    file: PathBuf,
    /// Also refuse what a forward-auth gateway cannot do
    #[arg(long, env = "TOLLGATE_FORWARD_AUTH", value_parser = BoolishValueParser::new())]
    forward_auth: bool,
}

pub(crate) fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Check(flags) => check(flags),
        Command::Explain(flags) => explain::run(&flags, visibility(flags.forward_auth)),
        Command::Test(flags) => test::run(flags),
        Command::Replay(flags) => replay::run(flags),
        Command::Apply(flags) => apply::run(flags),
    }
}

fn check(flags: CheckFlags) -> anyhow::Result<()> {
    let rules = load_rules(&flags.file, visibility(flags.forward_auth))?;
    for warning in rules.warnings() {
        writeln!(io::stderr(), "warning: {}: {warning}", flags.file.display())?;
    }
    let rule_count = plural(rules.rules().len() as u64, "rule");
    let client_count = plural(rules.client_count() as u64, "client");
    writeln!(io::stdout(), "ok: {rule_count}, {client_count}")?;
    Ok(())
}

fn visibility(is_forward_auth: bool) -> Visibility {
    if is_forward_auth {
        Visibility::RequestsOnly
    } else {
        Visibility::RequestsAndResponses
    }
}
