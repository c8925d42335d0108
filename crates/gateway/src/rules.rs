//! The rules in force.

use std::fmt;
use std::path::Path;

use tollgate_engine::source::{Live, LoadError, parse_rules, replace_rules, watch_rules};
use tollgate_rules::{RuleSet, RulesError, Visibility};

/// A set of rules that can be replaced while it is in use. Clones share it.
///
/// ```
/// let rules = tollgate_gateway::Rules::parse("rules = []")?;
/// assert_eq!(rules.replace("\nrules = 1").unwrap_err().line, 2);
/// # Ok::<(), tollgate_gateway::RulesError>(())
/// ```
#[derive(Clone)]
pub struct Rules(pub(crate) Live<RuleSet>);

impl Rules {
    /// The rules in the text of a rules file.
    pub fn parse(text: &str) -> Result<Rules, RulesError> {
        parse_rules(text).map(Rules)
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
    /// use tollgate_gateway::{LoadError, Rules};
    ///
    /// let rules = Rules::watch(path)?;
    /// assert!(matches!(Rules::watch("missing.toml"), Err(LoadError::Unreadable(..))));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn watch(path: impl AsRef<Path>) -> Result<Rules, LoadError> {
        watch_rules(path.as_ref(), Visibility::RequestsAndResponses).map(Rules)
    }

    /// Puts new rules in force, unless they are faulty. Usage so far is kept.
    pub fn replace(&self, text: &str) -> Result<(), RulesError> {
        replace_rules(&self.0, text)
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.0.current().rules().iter().map(|rule| &rule.name))
            .finish()
    }
}
