//! Checks and compiles the `[jwt]` table and `tier_from`.

use http::Uri;
use toml::Spanned;

use super::syntax::{Audience, File, List, Text};
use super::value::{CompileError, parse_optional};
use crate::jwt::{Jwt, JwtSettings, KeySource};
use crate::source::Source;

const MAX_AUDIENCES: usize = 64;

/// `text` is what `file` was parsed from.
pub(super) fn compile_jwt(file: &File, text: &str) -> Result<Option<Jwt>, CompileError> {
    let Some(written) = &file.jwt else {
        check_no_claims(file)?;
        return Ok(None);
    };
    let table = written.get_ref();
    let (setting, keys) = match (&table.jwks, &table.secret_env) {
        (Some(jwks), None) => (jwks, parse_jwks(jwks.get_ref().trim())),
        (None, Some(name)) => (name, parse_secret_env(name.get_ref().trim())),
        (Some(_), Some(name)) => (name, Err("[jwt] takes `jwks` or `secret_env`, not both")),
        (None, None) => {
            let cause = "[jwt] needs `jwks` or `secret_env`, to verify tokens with";
            return Err(CompileError::at(written, cause));
        }
    };
    let settings = JwtSettings {
        // The value is not quoted, since a secret may have been put there by mistake.
        keys: keys.map_err(|cause| CompileError::at(setting, cause))?,
        issuer: parse_optional(&table.issuer, parse_issuer)?,
        audiences: check_audiences(&table.audience)?,
        keys_position: CompileError::at(setting, "").locate(text),
    };
    Ok(Some(Jwt {
        settings,
        verifier: None,
    }))
}

pub(super) fn parse_tier_source(text: &str) -> Result<Source, &'static str> {
    match Source::parse(text) {
        Ok(source) if source.reads_claim() => Ok(source),
        Ok(_) | Err(_) => Err("expected jwt:CLAIM, since a caller could choose any other source"),
    }
}

/// Without `[jwt]`, a claim would always be missing.
fn check_no_claims(file: &File) -> Result<(), CompileError> {
    let mut sources: Vec<&Text> = entries(&file.client).chain(&file.tier_from).collect();
    for rule in file.rules.iter().flatten() {
        sources.extend(entries(&rule.by));
        sources.extend(rule.when.keys().chain(&rule.estimate_from));
    }
    for text in sources {
        if Source::parse(text.get_ref().trim()).is_ok_and(|source| source.reads_claim()) {
            let cause = "a claim needs a [jwt] table, with `jwks` or `secret_env`";
            return Err(CompileError::quoting(text, cause));
        }
    }
    Ok(())
}

fn entries(list: &Option<List>) -> impl Iterator<Item = &Text> {
    list.iter().flat_map(|list| list.get_ref())
}

fn parse_jwks(text: &str) -> Result<KeySource, &'static str> {
    const EXPECTED: &str = "`jwks` must be an http or https URL, or the path of a file";
    if text.is_empty() || text.starts_with('{') || text.contains(char::is_control) {
        return Err(EXPECTED);
    }
    if !text.contains("://") {
        return Ok(KeySource::File(text.into()));
    }
    let url: Uri = text.parse().map_err(|_| EXPECTED)?;
    let (Some("http" | "https"), Some(authority)) = (url.scheme_str(), url.authority()) else {
        return Err(EXPECTED);
    };
    if authority.as_str().contains('@') {
        return Err("the `jwks` URL cannot have a user or a password");
    }
    let has_bad_port = authority.port().is_none() && authority.as_str() != authority.host();
    if authority.host().is_empty() || has_bad_port {
        return Err(EXPECTED);
    }
    Ok(KeySource::Url(url))
}

fn parse_secret_env(name: &str) -> Result<KeySource, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err("`secret_env` must be the name of an environment variable, like JWT_SECRET");
    }
    Ok(KeySource::SecretEnv(name.to_owned()))
}

fn parse_issuer(text: &str) -> Result<String, &'static str> {
    if text.is_empty() {
        return Err("to take any issuer, leave `issuer` out");
    }
    Ok(text.to_owned())
}

fn check_audiences(written: &Option<Spanned<Audience>>) -> Result<Vec<String>, CompileError> {
    let Some(written) = written else {
        return Ok(Vec::new());
    };
    let names = match written.get_ref() {
        Audience::One(name) => std::slice::from_ref(name),
        Audience::Several(names) => names,
    };
    let names: Vec<String> = names.iter().map(|name| name.trim().to_owned()).collect();
    if names.is_empty() || names.len() > MAX_AUDIENCES || names.iter().any(String::is_empty) {
        let cause = format!("`audience` must have 1 to {MAX_AUDIENCES} names, or be left out");
        return Err(CompileError::at(written, cause));
    }
    Ok(names)
}
