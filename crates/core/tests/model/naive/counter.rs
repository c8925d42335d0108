//! The model of one counter.

use tollgate_core::{Algorithm, Limit, Wait};

use super::calendar::month_at;
use super::search::{CENTURY, Micros, ms_until};

const MAX_USAGE: u128 = 10_u128.pow(18);

#[derive(Clone)]
struct Hit {
    at: Micros,
    units: u128,
}

/// A bucket uses `level`, `since` and `rate`. The other algorithms use `hits`.
#[derive(Clone, Default)]
pub(super) struct ModelCounter {
    /// Every unit that was recorded and not refunded.
    hits: Vec<Hit>,
    /// A bucket's usage times its window, at the time `since`.
    level: u128,
    since: Micros,
    /// How much of the level drains each microsecond.
    rate: u128,
}

impl ModelCounter {
    pub(super) fn used(&self, limit: &Limit, now: Micros) -> u128 {
        if is_bucket(limit) {
            return self.level_at(now).div_ceil(window_length(limit));
        }
        let mut used = self.current_units(limit, now);
        if limit.algorithm() == Algorithm::Sliding {
            let length = window_length(limit);
            let left = length - now % length;
            used += self.previous_units(limit, now) * left / length;
        }
        used
    }

    pub(super) fn is_unused(&self, limit: &Limit, now: Micros) -> bool {
        self.used(limit, now) == 0 && self.previous_units(limit, now) == 0
    }

    pub(super) fn hold_ms(&self, limit: &Limit, now: Micros) -> u64 {
        if limit.algorithm() != Algorithm::Leaky || limit.count() == 0 {
            return 0;
        }
        self.level_at(now).div_ceil(self.rate * 1000) as u64
    }

    pub(super) fn wait(
        &self,
        limit: &Limit,
        cost: u64,
        max_wait_ms: Option<u64>,
        now: Micros,
    ) -> Wait {
        if cost > limit.capacity() {
            return Wait::NEVER;
        }
        if limit.capacity() == 0 {
            return Wait::NONE;
        }
        Wait::from_ms(ms_until(now, |time| {
            let has_room = self.used(limit, time) + u128::from(cost) <= limit.capacity().into();
            has_room && self.hold_ms(limit, time) <= max_wait_ms.unwrap_or(u64::MAX)
        }))
    }

    /// Makes a bucket drain at the rate of `limit` from now on.
    pub(super) fn set_rate(&mut self, limit: &Limit, now: Micros) {
        if is_bucket(limit) {
            self.set_level(self.level_at(now), limit, now);
        }
    }

    pub(super) fn add(&mut self, limit: &Limit, cost: u128, now: Micros) {
        if is_bucket(limit) {
            self.set_level(self.level_at(now) + cost * window_length(limit), limit, now);
            return;
        }
        let units = cost.min(MAX_USAGE - self.current_units(limit, now));
        self.hits.push(Hit { at: now, units });
    }

    pub(super) fn refund(&mut self, limit: &Limit, cost: u128, now: Micros) {
        if is_bucket(limit) {
            let level = self
                .level_at(now)
                .saturating_sub(cost * window_length(limit));
            self.set_level(level, limit, now);
            return;
        }
        let mut left = cost;
        for hit in self.hits.iter_mut().rev() {
            if is_current(limit, hit, now) {
                let refunded = left.min(hit.units);
                hit.units -= refunded;
                left -= refunded;
            }
        }
    }

    fn level_at(&self, now: Micros) -> u128 {
        self.level.saturating_sub((now - self.since) * self.rate)
    }

    fn set_level(&mut self, level: u128, limit: &Limit, now: Micros) {
        self.rate = limit.count().into();
        self.since = now;
        self.level = level
            .min(MAX_USAGE * window_length(limit))
            .min(CENTURY * self.rate);
    }

    fn current_units(&self, limit: &Limit, now: Micros) -> u128 {
        let hits = self.hits.iter().filter(|hit| is_current(limit, hit, now));
        hits.map(|hit| hit.units).sum()
    }

    /// The units in the window before the current one. Only `sliding` remembers them.
    fn previous_units(&self, limit: &Limit, now: Micros) -> u128 {
        if limit.algorithm() != Algorithm::Sliding {
            return 0;
        }
        let is_previous =
            |hit: &&Hit| window_number(limit, hit.at) + 1 == window_number(limit, now);
        self.hits
            .iter()
            .filter(is_previous)
            .map(|hit| hit.units)
            .sum()
    }
}

fn is_bucket(limit: &Limit) -> bool {
    matches!(limit.algorithm(), Algorithm::Token | Algorithm::Leaky)
}

/// Whether a hit is in the current window. For a log, that is the window that ends now.
fn is_current(limit: &Limit, hit: &Hit, now: Micros) -> bool {
    if limit.algorithm() == Algorithm::Log {
        now < hit.at + window_length(limit)
    } else {
        window_number(limit, hit.at) == window_number(limit, now)
    }
}

/// How many whole windows have passed between the epoch and `time`.
fn window_number(limit: &Limit, time: Micros) -> u128 {
    match limit.window().as_millis() {
        Some(_) => time / window_length(limit),
        None => month_at(time) as u128,
    }
}

fn window_length(limit: &Limit) -> Micros {
    let ms = limit
        .window()
        .as_millis()
        .expect("a month has no one length");
    Micros::from(ms) * 1000
}
