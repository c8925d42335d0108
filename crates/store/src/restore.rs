//! Turns a saved counter other than a log into a live one.
//!
//! The saved counter may be corrupt, so it is checked against all that the algorithms rely on.

use tollgate_core::{
    Algorithm, Counter, LeakyBucket, MAX_DURATION_MS, MAX_USAGE, State, Time, Window,
    window_end_at, window_millis_at,
};

use crate::chunk::{InvalidChunk, SavedCounter, require};
use crate::packed_state::PackedState;
use crate::shift::Shift;
use crate::side::SideStorage;

/// The state that the counter has now. Its numbers are kept, and its times are moved to our clock.
#[inline(always)]
pub(crate) fn restore_counter(
    side: &SideStorage,
    algorithm: Algorithm,
    window: Window,
    saved: &SavedCounter,
    shift: Shift,
) -> Result<PackedState, InvalidChunk> {
    let ttl_micros = saved.ttl_micros;
    require(ttl_micros > 0 && saved.older.is_empty() && window != Window::YEAR)?;
    require(saved.first <= MAX_USAGE && saved.second <= MAX_USAGE)?;
    let window_micros = window_millis_at(window, shift.saved_at) * 1000;
    // The end of a window on our clock that is nearest to so long after the origin. It is at most
    // the second end after the origin, however often a counter is restored.
    let window_end_near = |micros: u64| {
        let half_a_window_earlier = micros.saturating_sub(window_micros / 2 + 1);
        let inside_window = shift.origin().0 + half_a_window_earlier.min(window_micros - 1);
        window_end_at(window, Time(inside_window))
    };

    let numbers = PackedState {
        expires_at: Time(0),
        first: saved.first,
        second: saved.second,
    };
    let mut state = numbers.unpack(algorithm, window, side);
    match &mut state {
        State::Fixed(fixed) => {
            require(fixed.used > 0)?;
            fixed.end = window_end_near(ttl_micros);
        }
        State::Sliding(sliding) => {
            let mut micros_to_end = ttl_micros;
            if sliding.current > 0 {
                // The current count lasts through the next window too.
                require(ttl_micros >= window_micros)?;
                micros_to_end -= window_micros;
            }
            sliding.end = window_end_near(micros_to_end);
        }
        State::Token(bucket) | State::Leaky(LeakyBucket { queue: bucket }) => {
            bucket.full_at = Time(shift.origin().0.saturating_add(ttl_micros));
            require(bucket.is_valid(window, shift.origin()))?;
        }
        State::Log(_) | State::Concurrent(_) => return Err(InvalidChunk),
    }
    Ok(PackedState::pack(&Counter::new(state, window, shift.now)))
}

/// The state of a `fixed` counter that keeps its own end.
pub(crate) fn restore_started_window(
    ttl_micros: u64,
    used: u64,
    shift: Shift,
) -> Result<PackedState, InvalidChunk> {
    // Daylight saving and skew can each take the longest window a little past its length.
    require(ttl_micros <= 2 * MAX_DURATION_MS * 1000)?;
    require((1..=MAX_USAGE).contains(&used))?;
    Ok(PackedState {
        expires_at: shift.edge(shift.saved_at.0 + ttl_micros),
        first: used,
        second: 0,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chunk::CounterName;

    #[test]
    fn a_counter_survives_being_restored_by_ever_earlier_clocks() {
        let side = SideStorage::new(ahash::RandomState::new());
        let window = Window::from_millis(60_000).unwrap();
        for (algorithm, most_windows) in [(Algorithm::Fixed, 2), (Algorithm::Sliding, 3)] {
            let mut saved_at = Time::from_ms(6_000_000);
            let mut saved = SavedCounter {
                counter: CounterName::new(algorithm, window, b""),
                capacity: 5,
                ttl_micros: 60_000_000 * (most_windows - 1),
                first: 3,
                second: 0,
                older: Vec::new(),
            };
            for _ in 0..100 {
                let now = Time(saved_at.0 - 29_000_000);
                let shift = Shift { saved_at, now };
                let state = restore_counter(&side, algorithm, window, &saved, shift).unwrap();
                let counter = state.to_counter(algorithm, window, &side, now);
                assert_eq!(counter.used(), 3);
                assert!(counter.reset_ms() <= 60_000 * most_windows);
                saved_at = now;
                saved.ttl_micros = state.expires_at.0 - now.0;
                saved.first = state.first;
                saved.second = state.second;
            }
        }
    }
}
