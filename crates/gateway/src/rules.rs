//! The rules in force.

use std::fmt;
use std::path::Path;

use tollgate_engine::TrafficCounter;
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
pub struct Rules {
    pub(crate) live: Live<RuleSet>,
    /// It reports to the rules service for as long as the rules are in use.
    #[cfg(feature = "service")]
    pub(crate) reporter: Option<tollgate_engine::source::Reporter>,
}

impl Rules {
    fn local(live: Live<RuleSet>) -> Rules {
        Rules {
            live,
            #[cfg(feature = "service")]
            reporter: None,
        }
    }

    pub(crate) fn traffic_counter(&self) -> Option<TrafficCounter> {
        #[cfg(feature = "service")]
        if let Some(reporter) = &self.reporter {
            return reporter.counter();
        }
        None
    }

    /// The rules in the text of a rules file.
    pub fn parse(text: &str) -> Result<Rules, RulesError> {
        parse_rules(text).map(Rules::local)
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
        watch_rules(path.as_ref(), Visibility::RequestsAndResponses).map(Rules::local)
    }

    /// Puts new rules in force, unless they are faulty. Usage so far is kept.
    pub fn replace(&self, text: &str) -> Result<(), RulesError> {
        replace_rules(&self.live, text)
    }
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.live.current().rules().iter().map(|rule| &rule.name))
            .finish()
    }
}
