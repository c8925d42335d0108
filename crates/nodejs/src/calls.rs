//! Starts the calls of one JavaScript thread, and keeps their results until `lib/calls.js` takes them.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use napi::bindgen_prelude::{Float64ArraySlice, Function};
use napi::threadsafe_function::ThreadsafeFunctionCallMode;
use napi_derive::napi;
use tollgate_bindings::{Call, Completions, Error, Outcome, RunningCall};

use crate::rows::{Row, as_rows, decision_row, value_row};

/// Stands for the id of a call that finished as it started.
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
    last_id: u32,
    running: HashMap<u32, RunningCall>,
    /// The result of the call that last finished as it started.
    immediate: Option<CallResult>,
    /// Results that are not yet in a row.
    finished: VecDeque<(u64, CallResult)>,
    /// Results that did not fit in their rows, in the order of those.
    values: VecDeque<CallResult>,
}

#[napi]
impl Calls {
    #[napi(constructor, catch_unwind)]
    pub fn new(wake: Function<(), ()>) -> napi::Result<Calls> {
        let wake = wake
            .build_threadsafe_function::<()>()
            .weak::<true>()
            .build()?;
        // The call fails only once the thread has ended, and then nobody waits.
        let completions = Completions::new(move || {
            wake.call((), ThreadsafeFunctionCallMode::NonBlocking);
        });
        let state = State {
            completions,
            last_id: FINISHED,
            running: HashMap::new(),
            immediate: None,
            finished: VecDeque::new(),
            values: VecDeque::new(),
        };
        Ok(Calls {
            state: Rc::new(RefCell::new(state)),
        })
    }

    #[napi(catch_unwind)]
    pub fn take_immediate(&self, mut rows: Float64ArraySlice) {
        let mut state = self.state.borrow_mut();
        let result = state.immediate.take().unwrap_or(Err(Error::CallEnded));
        as_rows(&mut rows)[0] = state.row_of(FINISHED, result);
    }

    #[napi(catch_unwind)]
    pub fn take_batch(&self, mut rows: Float64ArraySlice) -> u32 {
        let mut state = self.state.borrow_mut();
        let batch = state.completions.take();
        state.finished.extend(batch);
        let mut count = 0;
        for row in as_rows(&mut rows) {
            let Some((id, result)) = state.finished.pop_front() else {
                break;
            };
            let id = id as u32;
            state.running.remove(&id);
            *row = state.row_of(id, result);
            count += 1;
        }
        count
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
        if let Some(result) = call.start() {
            state.immediate = Some(result);
            return FINISHED;
        }
        let id = state.next_id();
        let running = state.completions.spawn(id.into(), call);
        state.running.insert(id, running);
        id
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

    fn row_of(&mut self, id: u32, result: CallResult) -> Row {
        if let Ok(Outcome::Decision(decision)) = result {
            return decision_row(id, decision);
        }
        self.values.push_back(result);
        value_row(id)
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
