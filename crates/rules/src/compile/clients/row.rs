//! One row of `[clients]`, as it is written.
//!
//! It is read without serde, whose messages quote keys. An id with dots and no quotes is a series
//! of keys, and an id may be a secret.

use toml::Spanned;
use toml::de::DeValue;

use crate::compile::syntax::{List, Text};
use crate::compile::value::CompileError;

const EXPECTED_CLIENT: &str = "a client must be \"tier\", or a table of `tier`, `account`, \
                               `billing_start` and `overrides`; an id with dots needs quotes";
const EXPECTED_OVERRIDE: &str =
    "an override must be like overrides.RULE = { limits = [\"100/min\"], until = 2027-03-01 }";
const EXPECTED_LIMITS: &str = "`limits` must be a list such as [\"100/min\"]";
const EXPECTED_TIME: &str = "expected a time such as 2026-01-14 or 2026-01-14T09:30:00Z";

#[derive(Default)]
pub(super) struct WrittenClient {
    pub(super) tier: Option<String>,
    pub(super) account: Option<String>,
    pub(super) billing_start: Option<Text>,
    pub(super) overrides: Vec<WrittenOverride>,
}

pub(super) struct WrittenOverride {
    pub(super) rule: Text,
    pub(super) limits: List,
    pub(super) until: Option<Text>,
}

pub(super) fn read_client(row: &Spanned<DeValue>) -> Result<WrittenClient, CompileError> {
    let mut client = WrittenClient::default();
    let Some(table) = row.get_ref().as_table() else {
        client.tier = Some(read_text(row, EXPECTED_CLIENT)?.into_inner());
        return Ok(client);
    };
    for (key, value) in table {
        match key.get_ref().as_ref() {
            "tier" => client.tier = Some(read_text(value, EXPECTED_CLIENT)?.into_inner()),
            "account" => client.account = Some(read_text(value, EXPECTED_CLIENT)?.into_inner()),
            "billing_start" => client.billing_start = Some(read_time(value)?),
            "overrides" => client.overrides = read_overrides(value)?,
            _ => return Err(CompileError::at(key, EXPECTED_CLIENT)),
        }
    }
    Ok(client)
}

fn read_overrides(written: &Spanned<DeValue>) -> Result<Vec<WrittenOverride>, CompileError> {
    let Some(table) = written.get_ref().as_table() else {
        return Err(CompileError::at(written, EXPECTED_OVERRIDE));
    };
    let mut overrides = Vec::new();
    for (rule, value) in table {
        let rule = Spanned::new(rule.span(), rule.get_ref().to_string());
        overrides.push(read_override(rule, value)?);
    }
    Ok(overrides)
}

fn read_override(rule: Text, written: &Spanned<DeValue>) -> Result<WrittenOverride, CompileError> {
    let Some(table) = written.get_ref().as_table() else {
        return Err(CompileError::at(written, EXPECTED_OVERRIDE));
    };
    let mut limits = None;
    let mut until = None;
    for (key, value) in table {
        match key.get_ref().as_ref() {
            "limits" => limits = Some(read_limits(value)?),
            "until" => until = Some(read_time(value)?),
            _ => return Err(CompileError::at(key, EXPECTED_OVERRIDE)),
        }
    }
    let Some(limits) = limits else {
        return Err(CompileError::at(written, "this override has no `limits`"));
    };
    Ok(WrittenOverride {
        rule,
        limits,
        until,
    })
}

fn read_limits(written: &Spanned<DeValue>) -> Result<List, CompileError> {
    let Some(items) = written.get_ref().as_array() else {
        return Err(CompileError::at(written, EXPECTED_LIMITS));
    };
    let mut texts = Vec::new();
    for item in items {
        texts.push(read_text(item, EXPECTED_LIMITS)?);
    }
    Ok(Spanned::new(written.span(), texts))
}

/// A TOML date or date-time, or a string.
fn read_time(written: &Spanned<DeValue>) -> Result<Text, CompileError> {
    match written.get_ref().as_datetime() {
        Some(time) => Ok(Spanned::new(written.span(), time.to_string())),
        None => read_text(written, EXPECTED_TIME),
    }
}

fn read_text(written: &Spanned<DeValue>, expected: &str) -> Result<Text, CompileError> {
    match written.get_ref().as_str() {
        Some(text) => Ok(Spanned::new(written.span(), text.to_owned())),
        None => Err(CompileError::at(written, expected)),
    }
}
