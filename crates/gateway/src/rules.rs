//! The rules in force.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tollgate_client::internal::Swap;
use tollgate_rules::{RuleSet, RulesError};

use crate::{LoadError, reload};

/// A set of rules that can be replaced while it is in use. Clones share it.
///
/// ```
/// let rules = tollgate_gateway::Rules::parse("rules = []")?;
/// assert_eq!(rules.replace("\nrules = 1").unwrap_err().line, 2);
/// # Ok::<(), tollgate_gateway::RulesError>(())
/// ```
#[derive(Clone)]
pub struct Rules(pub(crate) Arc<Swap<Arc<RuleSet>>>);

impl Rules {
    /// The rules in the text of a rules file.
    pub fn parse(text: &str) -> Result<Rules, RulesError> {
        RuleSet::parse(text).map(Rules::new)
    }

    /// The rules in a file, which is watched for as long as they are in use.
    ///
    /// A change takes effect within 2 s, however the file was replaced. A faulty one is logged and
    /// counted, and the old rules stay.
    ///
    /// ```
    /// assert!(tollgate_gateway::Rules::watch("missing.toml").is_err());
    /// ```
    pub fn watch(path: impl AsRef<Path>) -> Result<Rules, LoadError> {
        reload::watch(path.as_ref(), true)
    }

    /// Puts new rules in force, unless they are faulty. Usage so far is kept.
    pub fn replace(&self, text: &str) -> Result<(), RulesError> {
        RuleSet::parse(text).map(|rules| self.0.replace(rules.into()))
    }

    pub(crate) fn new(rules: RuleSet) -> Rules {
        Rules(Arc::new(Swap::new(rules.into())))
    }

    pub(crate) fn current(&self) -> Arc<RuleSet> {
        self.0.read(Arc::clone)
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.current().rules().iter().map(|rule| &rule.name)).finish()
    }
}
