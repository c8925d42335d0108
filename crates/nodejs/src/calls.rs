//! Starts the calls of one JavaScript thread, and keeps their results until `lib/calls.js` takes them.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::time::Duration;

use napi::Env;
use napi::bindgen_prelude::{Float64Array, Function};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi_derive::napi;
use tollgate_bindings::{Call, CallQueue, Completions, Error, Outcome, RunningCall};

use crate::error::throw;
use crate::rows::{as_rows, decision_row, value_row};

/// Stands for the id of a call that finished as it started. Its result is in the first row.
const FINISHED: u32 = 0;
/// Ids start again after this, so that each is a small integer to JavaScript.
const MAX_ID: u32 = (1 << 30) - 1;

type CallResult = Result<Outcome, Error>;

/// Clones share the calls.
#[napi]
#[derive(Clone)]
pub struct Calls {
    state: Rc<RefCell<State>>,
}

struct State {
    completions: Completions,
    queue: CallQueue,
    /// Whether calls seem to come many at a time, so that queueing them pays.
    is_busy: bool,
    /// Shared with `lib/rows.js`.
    rows: Float64Array,
    last_id: u32,
    /// The calls that can be aborted.
    running: HashMap<u32, RunningCall>,
    /// Results that are not yet in a row.
    finished: VecDeque<(u64, CallResult)>,
    /// Results that did not fit in their rows, in the order of those.
    values: VecDeque<CallResult>,
}

#[napi]
impl Calls {
    #[napi(constructor, catch_unwind)]
    pub fn new(env: &Env, rows: Float64Array, wake: Function<(), ()>) -> napi::Result<Calls> {
        let wake = wake
            .build_threadsafe_function::<()>()
            .weak::<true>()
            .build()?;
        // The call fails only once the thread has ended, and then nobody waits.
        let completions = Completions::new(move || {
            wake.call((), ThreadsafeFunctionCallMode::NonBlocking);
        });
        let state = State {
            queue: CallQueue::new(&completions).map_err(|error| throw(env, error))?,
            completions,
            is_busy: false,
            rows,
            last_id: FINISHED,
            running: HashMap::new(),
            finished: VecDeque::new(),
            values: VecDeque::new(),
        };
        Ok(Calls {
            state: Rc::new(RefCell::new(state)),
        })
    }

    #[napi(catch_unwind)]
    pub fn take_batch(&self) -> u32 {
        let mut state = self.state.borrow_mut();
        state.queue.submit();
        let batch = state.completions.take();
        if !batch.is_empty() {
            state.is_busy = batch.len() > 1;
        }
        state.finished.extend(batch);
        let mut count = 0;
        while count < as_rows(&mut state.rows).len()
            && let Some((id, result)) = state.finished.pop_front()
        {
            let id = id as u32;
            state.running.remove(&id);
            state.write_row(count, id, result);
            count += 1;
        }
        count as u32
    }

    #[napi(catch_unwind)]
    pub fn discard_value(&self) {
        self.state.borrow_mut().values.pop_front();
    }

    #[napi(catch_unwind)]
    pub fn abort(&self, id: u32) {
        if let Some(call) = self.state.borrow_mut().running.remove(&id) {
            call.abort();
        }
    }
}

impl Calls {
    /// Gives what JavaScript must pass to `run`, before it starts another call.
    pub(crate) fn start(&self, mut call: Call) -> u32 {
        let mut state = self.state.borrow_mut();
        state.queue.start_now();
        if let Some(result) = call.start() {
            state.write_row(0, FINISHED, result);
            return FINISHED;
        }
        state.is_busy = true;
        let id = state.next_id();
        let running = state.completions.spawn(id.into(), call);
        state.running.insert(id, running);
        id
    }

    /// As `start`, for a call that is likely to wait for a node, and will not be aborted.
    pub(crate) fn start_or_queue(&self, call: Call) -> u32 {
        if !self.state.borrow().is_busy {
            return self.start(call);
        }
        let mut state = self.state.borrow_mut();
        let id = state.next_id();
        state.queue.push(id.into(), call);
        id
    }

    /// Blocks on a call at exit, when there is no event loop left to block.
    pub(crate) fn finish(&self, mut call: Call, timeout: Duration) {
        self.state.borrow_mut().queue.start_now();
        call.wait(timeout);
    }

    /// The next result that did not fit in its row.
    pub(crate) fn next_result(&self) -> CallResult {
        let result = self.state.borrow_mut().values.pop_front();
        result.unwrap_or(Err(Error::CallEnded))
    }
}

impl State {
    fn next_id(&mut self) -> u32 {
        loop {
            self.last_id = self.last_id % MAX_ID + 1;
            if !self.running.contains_key(&self.last_id) {
                return self.last_id;
            }
        }
    }

    fn write_row(&mut self, index: usize, id: u32, result: CallResult) {
        let row = &mut as_rows(&mut self.rows)[index];
        if let Ok(Outcome::Decision(decision)) = result {
            *row = decision_row(id, decision);
        } else {
            *row = value_row(id);
            self.values.push_back(result);
        }
    }
}

/// A worker thread may be terminated while its calls wait.
impl Drop for State {
    fn drop(&mut self) {
        for call in self.running.values() {
            call.abort();
        }
    }
}
