//! The rules in force.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tollgate_net::Swap;
use tollgate_rules::{RuleSet, RulesError};

use crate::{LoadError, reload, telemetry};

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
        RuleSet::parse(text)
            .inspect(|rules| telemetry::rules_loaded(rules.rules().len()))
            .map(Rules::new)
    }

    /// The rules in a file, which is watched for as long as they are in use.
    ///
    /// A change takes effect within 2 s, however the file was replaced. A faulty one is logged and
    /// counted, and the old rules stay.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("rules.toml");
    /// # std::fs::write(&path, "rules = []")?;
    /// let rules = tollgate_gateway::Rules::watch(path)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn watch(path: impl AsRef<Path>) -> Result<Rules, LoadError> {
        reload::watch(path.as_ref(), true)
    }

    /// Puts new rules in force, unless they are faulty. Usage so far is kept.
    pub fn replace(&self, text: &str) -> Result<(), RulesError> {
        let rules = RuleSet::parse(text).inspect_err(|error| telemetry::reloaded(Err(error)))?;
        telemetry::reloaded(Ok(rules.rules().len()));
        self.0.replace(rules.into());
        Ok(())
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
        f.debug_list()
            .entries(self.current().rules().iter().map(|rule| &rule.name))
            .finish()
    }
}
