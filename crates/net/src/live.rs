//! A value that is replaced while it is in use, such as the rules or a password.

use std::sync::{Arc, Weak};

use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use crate::Swap;

/// A value that is replaced while it is in use. Clones share it, and reading takes no lock.
pub struct Live<T: Send + Sync + 'static> {
    shared: Arc<Shared<T>>,
    /// The task that keeps the value current, which ends with the last clone.
    updater: Option<Arc<AbortOnDropHandle<()>>>,
}

struct Shared<T: Send + Sync + 'static> {
    value: Swap<Arc<T>>,
    replaced: watch::Sender<()>,
}

/// Replaces a [`Live`] value, and does not keep it alive.
pub struct Publisher<T: Send + Sync + 'static>(Weak<Shared<T>>);

impl<T: Send + Sync + 'static> Live<T> {
    /// A value that stays as it is, unless its [`Publisher`] replaces it.
    pub fn new(value: T) -> Live<T> {
        Live::from(Arc::new(value))
    }

    /// The value as it is now.
    pub fn current(&self) -> Arc<T> {
        self.shared.value.read(Arc::clone)
    }

    /// It is marked as changed after each replacement from now on.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.shared.replaced.subscribe()
    }

    /// What replaces the value.
    pub fn publisher(&self) -> Publisher<T> {
        Publisher(Arc::downgrade(&self.shared))
    }

    /// Aborts `task` when the last clone of the result is dropped.
    pub fn updated_by(mut self, task: JoinHandle<()>) -> Live<T> {
        self.updater = Some(Arc::new(AbortOnDropHandle::new(task)));
        self
    }
}

impl<T: Send + Sync + 'static> From<Arc<T>> for Live<T> {
    fn from(value: Arc<T>) -> Live<T> {
        let shared = Shared {
            value: Swap::new(value),
            replaced: watch::Sender::new(()),
        };
        Live {
            shared: Arc::new(shared),
            updater: None,
        }
    }
}

impl<T: Send + Sync + 'static> Clone for Live<T> {
    fn clone(&self) -> Live<T> {
        Live {
            shared: self.shared.clone(),
            updater: self.updater.clone(),
        }
    }
}

impl<T: Send + Sync + 'static> Publisher<T> {
    /// Puts `value` in force.
    pub fn publish(&self, value: Arc<T>) {
        if let Some(shared) = self.0.upgrade() {
            shared.value.replace(value);
            shared.replaced.send_replace(());
        }
    }

    /// Whether any clone of the [`Live`] value is left.
    pub(crate) fn has_readers(&self) -> bool {
        self.0.strong_count() > 0
    }
}
