//! Checks an override that comes from no file, as `[clients]` checks its own.

use std::time::SystemTime;

use super::TermsCompiler;
use super::time::parse_instant;
use crate::error::excerpt;
use crate::ruleset::RuleSet;
use crate::terms::UNSUITED_TO_SYNC;
use crate::terms_record::{OverrideRecord, TermsRecord};

impl RuleSet {
    /// Gives the cause if these rules cannot apply an override. Otherwise it gives why forward-auth
    /// cannot, if that is so.
    pub fn check_override(&self, record: &OverrideRecord) -> Result<Option<String>, String> {
        let Some(rule) = self.rules.iter().find(|rule| rule.name == record.rule) else {
            return Err(format!(
                "there is no rule named {:?}",
                excerpt(&record.rule)
            ));
        };
        let terms = TermsRecord {
            billing_start: None,
            overrides: vec![record.clone()],
        };
        let compiled = TermsCompiler::default().compile_record(terms);
        let compiled = compiled.map_err(|error| error.cause)?;
        let limits = &compiled.overrides[0].limits;
        if !limits.suits(rule) {
            return Err(UNSUITED_TO_SYNC.to_owned());
        }
        Ok(limits.requests_only_cause())
    }
}

/// Reads the end of an override, as a rules file spells it.
pub fn parse_until(text: &str) -> Result<SystemTime, &'static str> {
    parse_instant(text)
}
