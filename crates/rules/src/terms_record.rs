//! A client's terms as the feed carries them. The order of the fields is the format.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::terms::ClientTerms;

/// A client's billing start and overrides, spelled as in a rules file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TermsRecord {
    /// Such as `2026-01-14T00:00[America/New_York]`.
    pub billing_start: Option<String>,
    /// At most one for each rule.
    pub overrides: Vec<OverrideRecord>,
}

/// One client's limits for one rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverrideRecord {
    /// The rule's name. The override does nothing while there is no such rule.
    pub rule: String,
    /// Such as `5000/month from billing`.
    pub limits: Vec<String>,
    /// When it ends. It is not before 1970.
    pub until: Option<SystemTime>,
}

impl TermsRecord {
    pub(crate) fn of(terms: &ClientTerms) -> TermsRecord {
        let mut overrides = Vec::new();
        for entry in &terms.overrides {
            overrides.push(OverrideRecord {
                rule: entry.limits.rule_name.clone(),
                limits: entry.limits.list.to_texts(),
                until: entry.until.map(|until| until.max(UNIX_EPOCH)),
            });
        }
        TermsRecord {
            billing_start: terms.billing_start.as_ref().map(ToString::to_string),
            overrides,
        }
    }
}
