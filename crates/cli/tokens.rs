//! The rules service's tokens. Each comes from a variable, or from a file that is kept current.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use tollgate_net::{Live, Secrets, check_token};

pub(crate) const ADMIN_TOKEN: &str = "TOLLGATE_ADMIN_TOKEN";
pub(crate) const RULES_TOKEN: &str = "TOLLGATE_RULES_TOKEN";

#[derive(clap::Args)]
pub(crate) struct AdminTokenFlags {
    /// Read admin tokens from this file, one on each line, in place of TOLLGATE_ADMIN_TOKEN
    #[arg(long, env = "TOLLGATE_ADMIN_TOKEN_FILE", value_name = "FILE")]
    admin_token_file: Option<PathBuf>,
}

impl AdminTokenFlags {
    pub(crate) fn load(&self) -> anyhow::Result<Option<Live<Secrets>>> {
        load(ADMIN_TOKEN, self.admin_token_file.as_deref())
    }
}

#[derive(clap::Args)]
pub(crate) struct RulesTokenFlags {
    /// Read rules tokens from this file, one on each line, in place of TOLLGATE_RULES_TOKEN
    #[arg(long, env = "TOLLGATE_RULES_TOKEN_FILE", value_name = "FILE")]
    rules_token_file: Option<PathBuf>,
}

impl RulesTokenFlags {
    pub(crate) fn load(&self) -> anyhow::Result<Option<Live<Secrets>>> {
        load(RULES_TOKEN, self.rules_token_file.as_deref())
    }
}

fn load(variable: &str, file: Option<&Path>) -> anyhow::Result<Option<Live<Secrets>>> {
    let from_variable = read_token(variable)?;
    let Some(path) = file else {
        return Ok(from_variable);
    };
    ensure!(
        from_variable.is_none(),
        "{variable} is set, and there is a file for it too: give only one"
    );
    Ok(Some(Secrets::watch_tokens(path)?))
}

/// The token in a variable, unless that is unset or empty.
pub(crate) fn read_token(variable: &str) -> anyhow::Result<Option<Live<Secrets>>> {
    let value = std::env::var_os(variable).unwrap_or_default();
    let value = value.to_string_lossy();
    let token = value.trim();
    if token.is_empty() {
        return Ok(None);
    }
    check_token(token).map_err(|_| anyhow!("{variable} must be printable ASCII"))?;
    Ok(Some(Secrets::fixed(token)))
}
