//! Writes results as numbers, for `lib/rows.js` to read. That is far cheaper than building objects.

use napi::bindgen_prelude::Float64Array;
use tollgate_bindings::{Decision, Source};

use crate::reports::milliseconds;

const ROW_LENGTH: usize = 11;

pub(crate) type Row = [f64; ROW_LENGTH];

#[expect(unsafe_code, reason = "napi cannot know who else uses an array")]
pub(crate) fn as_rows(array: &mut Float64Array) -> &mut [Row] {
    // SAFETY: the array is private to `lib/rows.js` on this thread, and no JavaScript runs while
    // rows are written.
    let numbers = unsafe { array.as_mut() };
    numbers.as_chunks_mut().0
}

pub(crate) fn decision_row(id: u32, decision: Decision) -> Row {
    let is_decision = true;
    [
        id.into(),
        is_decision.into(),
        decision.allowed.into(),
        decision.limit as f64,
        decision.remaining as f64,
        decision.retry_after.map_or(-1.0, milliseconds),
        milliseconds(decision.reset_after),
        milliseconds(decision.hold),
        decision.which as f64,
        decision.banned.into(),
        source_number(decision.source).into(),
    ]
}

/// The row of any other result, which JavaScript then asks for.
pub(crate) fn value_row(id: u32) -> Row {
    let mut row = [0.0; ROW_LENGTH];
    row[0] = id.into();
    row
}

fn source_number(source: Source) -> u8 {
    match source {
        Source::RecentDenial => 1,
        Source::Synced => 2,
        Source::FailedLocal => 3,
        Source::FailedOpen => 4,
        Source::FailedClosed => 5,
        _ => 0,
    }
}
