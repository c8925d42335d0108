//! `when` and `estimate_from`, which take the strictest of the values that a backend could find.

use std::borrow::Cow;

use super::{IdentityResolver, PathMatch};
use crate::condition::Condition;
use crate::error::PlanError;
use crate::rule::Rule;
use crate::source::Source;

impl<'a> IdentityResolver<'a> {
    /// Whether the request meets a rule's `when`.
    pub(crate) fn meets_conditions(
        &mut self,
        rule: &'a Rule,
        path: PathMatch<'a>,
    ) -> Result<bool, PlanError> {
        for condition in &rule.when {
            if !self.meets(condition, path)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a backend could find a value that meets the condition.
    fn meets(&mut self, condition: &'a Condition, path: PathMatch<'a>) -> Result<bool, PlanError> {
        let source = &condition.source;
        let test = |value: &[u8]| condition.matches(&source.normalize(Cow::Borrowed(value)));
        match source.base() {
            Source::Body(name) => Ok(self.body.field(name)?.may_satisfy(test)),
            Source::Ip => {
                let address = self.address.ok_or(PlanError::UnknownAddress)?;
                Ok(test(address.to_string().as_bytes()))
            }
            base => Ok(match self.head_values(base, path) {
                Some(values) => test(&values.first) || values.last.as_deref().is_some_and(test),
                None => false,
            }),
        }
    }

    /// The highest cost that a backend could find in a source.
    pub(crate) fn estimate(
        &mut self,
        source: &'a Source,
        path: PathMatch<'a>,
    ) -> Result<Option<u64>, PlanError> {
        if let Source::Body(name) = source.base() {
            let values = self.body.field(name)?.all_values()?;
            return Ok(values
                .iter()
                .filter_map(|value| parse_estimate(value))
                .max());
        }
        let Some(values) = self.head_values(source.base(), path) else {
            return Ok(None);
        };
        let last = values.last.as_deref().and_then(parse_estimate);
        Ok(parse_estimate(&values.first).max(last))
    }
}

/// Python and Ruby read `4_000` as a number.
fn parse_estimate(value: &[u8]) -> Option<u64> {
    let digits = str::from_utf8(value).ok()?.trim().replace('_', "");
    let cost: f64 = digits.parse().ok()?;
    if cost.is_nan() || cost < 0.0 {
        return None;
    }
    Some((cost.ceil() as u64).min(tollgate_core::MAX_AMOUNT))
}
