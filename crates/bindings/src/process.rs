//! Values that belong to the process that made them.
//!
//! A child of `fork` has a copy of its parent's memory and sockets, but none of its other threads.
//! To use or drop the parent's limiter there would hang, or write to the parent's connections.

use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Error;
use crate::driver::Driver;

/// A value that is dropped within its runtime, and never in another process.
pub(crate) struct ProcessBound<T> {
    /// It is `None` only during the drop.
    value: Option<T>,
    driver: &'static Driver,
}

impl<T> ProcessBound<T> {
    pub(crate) fn new(value: T, driver: &'static Driver) -> ProcessBound<T> {
        ProcessBound {
            value: Some(value),
            driver,
        }
    }

    pub(crate) fn driver(&self) -> &'static Driver {
        self.driver
    }
}

impl<T> Deref for ProcessBound<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only the drop takes the value")
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        self.driver.discard(self.value.take());
    }
}

/// A value that each process makes for itself.
pub(crate) struct PerProcess<T> {
    /// A fork never finds it locked, since a host both calls and forks under its interpreter's lock.
    current: Mutex<Arc<ProcessBound<T>>>,
}

impl<T> PerProcess<T> {
    /// `make` runs within the runtime.
    pub(crate) fn new(make: impl FnOnce() -> Result<T, Error>) -> Result<PerProcess<T>, Error> {
        let current = Mutex::new(bind(make)?);
        Ok(PerProcess { current })
    }

    /// This process's value. After a fork, `remake` is given the parent's, which it may only read.
    pub(crate) fn get(
        &self,
        remake: impl FnOnce(&T) -> Result<T, Error>,
    ) -> Result<Arc<ProcessBound<T>>, Error> {
        let mut current = self.current.lock();
        if current.driver.is_inherited() {
            *current = bind(|| remake(&current))?;
        }
        Ok(current.clone())
    }

    /// This process's value, if it has made one.
    pub(crate) fn existing(&self) -> Option<Arc<ProcessBound<T>>> {
        let current = self.current.lock();
        if current.driver.is_inherited() {
            return None;
        }
        Some(current.clone())
    }
}

fn bind<T>(make: impl FnOnce() -> Result<T, Error>) -> Result<Arc<ProcessBound<T>>, Error> {
    let driver = Driver::for_store()?;
    let _runtime = driver.enter();
    Ok(Arc::new(ProcessBound::new(make()?, driver)))
}
