//! Gives compiled rules the keys that their `[jwt]` table names.

use std::path::Path;

use tollgate_rules::{RuleSet, RulesError};

#[cfg(feature = "jwt")]
use crate::jwt::verifier_for;

/// Makes the rules verify tokens, if they have `[jwt]`. A relative path starts from `folder`.
///
/// A secret or a file that cannot be read is an error. A URL that cannot be reached is not: the
/// call blocks for 2 s at most, and a thread goes on trying.
pub(super) fn load_keys(rules: &mut RuleSet, folder: &Path) -> Result<(), RulesError> {
    let Some(settings) = rules.jwt_settings() else {
        return Ok(());
    };
    let verifier = verifier_for(settings, folder).map_err(|cause| settings.keys_error(cause))?;
    rules.verify_tokens_with(verifier);
    Ok(())
}

#[cfg(not(feature = "jwt"))]
fn verifier_for(
    _: &tollgate_rules::JwtSettings,
    _: &Path,
) -> Result<std::sync::Arc<dyn tollgate_rules::TokenVerifier>, &'static str> {
    Err("[jwt] needs the `jwt` feature of tollgate-gateway, and this program was built without it")
}
