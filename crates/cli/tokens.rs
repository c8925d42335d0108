//! The variables that hold the rules service's tokens.

use anyhow::ensure;

pub(crate) const ADMIN_TOKEN: &str = "TOLLGATE_ADMIN_TOKEN";
pub(crate) const RULES_TOKEN: &str = "TOLLGATE_RULES_TOKEN";

/// The token in a variable, unless that is unset or empty.
pub(crate) fn read_token(variable: &str) -> anyhow::Result<Option<String>> {
    let value = std::env::var_os(variable).unwrap_or_default();
    let value = value.to_string_lossy();
    let token = value.trim();
    if token.is_empty() {
        return Ok(None);
    }
    ensure!(
        token.chars().all(|c| matches!(c, ' '..='~')),
        "{variable} must be printable ASCII"
    );
    Ok(Some(token.to_owned()))
}
