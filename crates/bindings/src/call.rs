//! A call that may have to wait.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::time::timeout;

use crate::driver::Driver;
use crate::{Error, Outcome};

/// A call, which does nothing until it is started. Dropping it cancels it.
#[must_use = "a call does nothing until it is started"]
pub struct Call {
    /// Once there is none, it is the error that the call gives from then on.
    work: Result<Work, Error>,
}

pub(crate) struct Work {
    pub(crate) future: BoxFuture<'static, Result<Outcome, Error>>,
    pub(crate) driver: &'static Driver,
}

impl Call {
    pub(crate) fn new(
        driver: &'static Driver,
        work: impl Future<Output = Result<Outcome, Error>> + Send + 'static,
    ) -> Call {
        let caught = AssertUnwindSafe(work).catch_unwind();
        let future = caught.map(|result| result.unwrap_or_else(|panic| Err(panic_error(&*panic))));
        let work = Work {
            future: future.boxed(),
            driver,
        };
        Call { work: Ok(work) }
    }

    pub(crate) fn failed(error: Error) -> Call {
        Call { work: Err(error) }
    }

    /// Does what needs no waiting, on this thread. With a store in the process, that is usually all.
    pub fn start(&mut self) -> Option<Result<Outcome, Error>> {
        let work = match &mut self.work {
            Ok(work) => work,
            Err(error) => return Some(Err(error.clone())),
        };
        let _runtime = work.driver.enter();
        let result = (&mut work.future).now_or_never()?;
        self.work = Err(Error::CallEnded);
        Some(result)
    }

    /// Blocks until the call is done, or for `slice`, so that the host can look for signals.
    pub fn wait(&mut self, slice: Duration) -> Option<Result<Outcome, Error>> {
        let work = match &mut self.work {
            Ok(work) if work.driver.is_inherited() => return Some(Err(Error::inherited())),
            Ok(work) => work,
            Err(error) => return Some(Err(error.clone())),
        };
        let for_a_slice = async { timeout(slice, &mut work.future).await };
        let result = work.driver.block_on(for_a_slice).ok()?;
        self.work = Err(Error::CallEnded);
        Some(result)
    }

    pub(crate) fn take_work(&mut self) -> Result<Work, Error> {
        std::mem::replace(&mut self.work, Err(Error::CallEnded))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if let Ok(work) = self.take_work() {
            work.driver.discard(work.future);
        }
    }
}

fn panic_error(panic: &(dyn Any + Send)) -> Error {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let message = text.or(panic.downcast_ref::<&str>().copied());
    let cause = message.unwrap_or("a panic");
    Error::Internal(format!("the limiter has a bug: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_an_error_and_the_runtime_goes_on() {
        let driver = Driver::for_store().unwrap();
        let mut call = Call::new(driver, async {
            tokio::task::yield_now().await;
            panic!("at {}", "step 2".to_owned())
        });
        assert!(call.start().is_none());
        let error = call.wait(Duration::from_secs(60)).unwrap().unwrap_err();
        assert_eq!(error.to_string(), "the limiter has a bug: at step 2");

        let mut next = Call::new(driver, async { Ok(Outcome::Done) });
        assert!(matches!(next.wait(Duration::from_secs(60)), Some(Ok(_))));
    }
}
