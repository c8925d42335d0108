//! Compiles billing starts and overrides, from the file or from the feed.

use std::sync::Arc;

use ahash::AHashMap;
use tollgate_core::Start;
use toml::Spanned;

use super::limits::compile_limits;
use super::syntax::{List, Text};
use super::time::parse_start_time;
use super::value::{CompileError, parse_value};
use crate::error::RulesError;
use crate::terms::{ClientTerms, Override, RuleLimits};
use crate::terms_record::TermsRecord;

/// A cache is emptied at this size, since every client's terms may differ.
const MAX_CACHED: usize = 4096;

/// Many clients have the same billing day or the same deal. They share what it compiles to.
#[derive(Default)]
pub(crate) struct TermsCompiler {
    starts: AHashMap<String, Start>,
    /// By the rule's name and the texts of the limits.
    limits: AHashMap<(String, Vec<Text>), Arc<RuleLimits>>,
}

impl TermsCompiler {
    pub(crate) fn compile_record(
        &mut self,
        record: TermsRecord,
    ) -> Result<ClientTerms, RulesError> {
        self.try_record(record).map_err(|error| error.locate(""))
    }

    pub(super) fn billing_start(&mut self, text: &Text) -> Result<Start, CompileError> {
        if let Some(start) = self.starts.get(text.get_ref()) {
            return Ok(start.clone());
        }
        let start = parse_value(text, parse_start_time)?;
        if self.starts.len() == MAX_CACHED {
            self.starts.clear();
        }
        self.starts.insert(text.get_ref().clone(), start.clone());
        Ok(start)
    }

    pub(super) fn rule_limits(
        &mut self,
        rule_name: &str,
        list: &List,
    ) -> Result<Arc<RuleLimits>, CompileError> {
        let key = (rule_name.to_owned(), list.get_ref().clone());
        if let Some(limits) = self.limits.get(&key) {
            return Ok(Arc::clone(limits));
        }
        let limits = Arc::new(RuleLimits {
            rule_name: rule_name.to_owned(),
            list: compile_limits(list, rule_name)?,
        });
        if self.limits.len() == MAX_CACHED {
            self.limits.clear();
        }
        self.limits.insert(key, Arc::clone(&limits));
        Ok(limits)
    }

    fn try_record(&mut self, record: TermsRecord) -> Result<ClientTerms, CompileError> {
        let billing_start = match record.billing_start {
            Some(text) => Some(self.billing_start(&unplaced(text))?),
            None => None,
        };
        let mut overrides = Vec::new();
        for entry in record.overrides {
            let list = unplaced(entry.limits.into_iter().map(unplaced).collect());
            overrides.push(Override {
                limits: self.rule_limits(&entry.rule, &list)?,
                until: entry.until,
            });
        }
        Ok(ClientTerms::new(billing_start, overrides))
    }
}

/// A value that is from no file.
fn unplaced<T>(value: T) -> Spanned<T> {
    Spanned::new(0..0, value)
}
