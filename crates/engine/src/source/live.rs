//! The rules in force, which can be replaced while requests use them.

use std::sync::{Arc, Weak};

use tokio_util::task::AbortOnDropHandle;
use tollgate_net::Swap;
use tollgate_rules::{RuleSet, RulesError};

use crate::telemetry;

/// A value that is replaced while it is in use. Clones share it.
pub struct Live<T: Send + Sync + 'static> {
    value: Arc<Swap<Arc<T>>>,
    /// The task that keeps the value current, which ends with the last clone.
    updater: Option<Arc<AbortOnDropHandle<()>>>,
}

/// Replaces a [`Live`] value, and does not keep it alive.
pub(super) struct Publisher<T: Send + Sync + 'static>(Weak<Swap<Arc<T>>>);

impl<T: Send + Sync + 'static> Live<T> {
    pub(super) fn new(value: Arc<T>) -> Live<T> {
        Live {
            value: Arc::new(Swap::new(value)),
            updater: None,
        }
    }

    /// The value as it is now.
    pub fn current(&self) -> Arc<T> {
        self.value.read(Arc::clone)
    }

    pub(super) fn publisher(&self) -> Publisher<T> {
        Publisher(Arc::downgrade(&self.value))
    }

    #[cfg(feature = "service")]
    pub(super) fn updated_by(mut self, task: tokio::task::JoinHandle<()>) -> Live<T> {
        self.updater = Some(Arc::new(AbortOnDropHandle::new(task)));
        self
    }
}

impl<T: Send + Sync + 'static> Clone for Live<T> {
    fn clone(&self) -> Live<T> {
        Live {
            value: self.value.clone(),
            updater: self.updater.clone(),
        }
    }
}

impl Live<RuleSet> {
    /// The rules in the text of a rules file.
    pub fn parse(text: &str) -> Result<Live<RuleSet>, RulesError> {
        let rules = RuleSet::parse(text)?;
        telemetry::rules_loaded(rules.rules().len());
        Ok(Live::new(Arc::new(rules)))
    }

    /// Puts the rules in a text in force, unless they are faulty.
    pub fn replace(&self, text: &str) -> Result<(), RulesError> {
        let rules = RuleSet::parse(text).inspect_err(|error| telemetry::rules_refused(error))?;
        telemetry::rules_reloaded(rules.rules().len());
        self.value.replace(Arc::new(rules));
        Ok(())
    }
}

impl<T: Send + Sync + 'static> Publisher<T> {
    pub(super) fn publish(&self, value: Arc<T>) {
        if let Some(live) = self.0.upgrade() {
            live.replace(value);
        }
    }

    pub(super) fn has_readers(&self) -> bool {
        self.0.strong_count() > 0
    }
}
