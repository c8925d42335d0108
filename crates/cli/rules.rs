//! `tollgate rules`.

mod explain;
mod test;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use tollgate_engine::source::{DryRun, ServiceClient, load_rules};
use tollgate_rules::Visibility;

use crate::replay;
use crate::tokens::{ADMIN_TOKEN, AdminTokenFlags};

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
    Apply(ApplyFlags),
}

#[derive(clap::Args)]
pub(crate) struct CheckFlags {
    /// The rules file
    file: PathBuf,
    /// Also refuse what a forward-auth gateway cannot do
    #[arg(long, env = "TOLLGATE_FORWARD_AUTH", value_parser = BoolishValueParser::new())]
    forward_auth: bool,
}

#[derive(clap::Args)]
pub(crate) struct ApplyFlags {
    /// The rules file
    file: PathBuf,
    /// The rules service
    #[arg(long, env = "TOLLGATE_TO", hide_env_values = true, value_name = "URL")]
    to: String,
    /// Only if this is the version in force
    #[arg(long, env = "TOLLGATE_IF_VERSION", value_name = "N")]
    if_version: Option<u64>,
    /// Change nothing: print the diff, and every reason why the service would refuse the file
    #[arg(long, env = "TOLLGATE_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,
    #[command(flatten)]
    admin_token: AdminTokenFlags,
    /// Trust the PEM certificates in this file in the rules service, in place of the system's
    #[arg(long, env = "TOLLGATE_RULES_CA", value_name = "FILE")]
    rules_ca: Option<PathBuf>,
}

pub(crate) fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Check(flags) => check(flags),
        Command::Explain(flags) => explain::run(&flags, visibility(flags.forward_auth)),
        Command::Test(flags) => test::run(flags),
        Command::Replay(flags) => replay::run(flags),
        Command::Apply(flags) => apply(flags),
    }
}

fn check(flags: CheckFlags) -> anyhow::Result<()> {
    let rules = load_rules(&flags.file, visibility(flags.forward_auth))?;
    for warning in rules.warnings() {
        writeln!(io::stderr(), "warning: {}: {warning}", flags.file.display())?;
    }
    let rule_count = rules.rules().len();
    let client_count = rules.client_count();
    writeln!(
        io::stdout(),
        "ok: {rule_count} rules, {client_count} clients"
    )?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn apply(flags: ApplyFlags) -> anyhow::Result<()> {
    let name = flags.file.display();
    let text = std::fs::read(&flags.file).with_context(|| format!("cannot read {name}"))?;
    let tokens = flags
        .admin_token
        .load()?
        .with_context(|| format!("set {ADMIN_TOKEN} or --admin-token-file to change the rules"))?;
    let service = ServiceClient::new(&flags.to, tokens, flags.rules_ca.as_deref())?;
    if flags.dry_run {
        let result = service.dry_run(text, flags.if_version).await;
        return print_dry_run(result.with_context(|| name.to_string())?);
    }
    let version = service
        .apply(text, flags.if_version)
        .await
        .with_context(|| name.to_string())?;
    writeln!(io::stdout(), "applied as version {version}")?;
    Ok(())
}

fn print_dry_run(dry_run: DryRun) -> anyhow::Result<()> {
    let mut out = io::stdout().lock();
    let version = dry_run.version;
    if dry_run.diff.is_empty() {
        writeln!(out, "the file is the same as version {version}")?;
    }
    write!(out, "{}", dry_run.diff)?;
    for refusal in &dry_run.refusals {
        writeln!(out, "refused: {refusal}")?;
    }
    ensure!(
        dry_run.refusals.is_empty(),
        "the rules service would refuse this file"
    );
    writeln!(out, "ok: it would be accepted, and nothing was changed")?;
    Ok(())
}

fn visibility(is_forward_auth: bool) -> Visibility {
    if is_forward_auth {
        Visibility::RequestsOnly
    } else {
        Visibility::RequestsAndResponses
    }
}
