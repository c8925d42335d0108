//! `tollgate rules apply`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use tollgate_engine::source::{DryRun, ServiceClient};

use crate::tokens::{ADMIN_TOKEN, AdminTokenFlags};

#[derive(clap::Args)]
pub(crate) struct Flags {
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

#[tokio::main(flavor = "current_thread")]
pub(super) async fn run(flags: Flags) -> anyhow::Result<()> {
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
