//! The model of one counter.

use std::collections::HashMap;

use tollgate_core::{Algorithm, Limit, Wait};

use super::edges::next_edge;
use super::search::{CENTURY, Micros, ms_until};

const MAX_USAGE: u128 = 10_u128.pow(18);

/// Tells a key's reservations apart, even two that had the same id.
pub(super) type Serial = u64;

/// The reservation that a hit leaves.
#[derive(Clone, Copy)]
pub(super) struct Holder {
    pub(super) serial: Serial,
    pub(super) lapses_at: Micros,
}

#[derive(Clone)]
struct Hit {
    /// When its window or its lease ends.
    ends_at: Micros,
    units: u128,
    reservation: Option<Serial>,
}

#[derive(Clone, Copy, Default)]
struct Bucket {
    /// The usage times the window, at the time `since`.
    level: u128,
    since: Micros,
    /// How much of the level drains each microsecond.
    rate: u128,
}

impl Bucket {
    fn level_at(&self, now: Micros) -> u128 {
        self.level.saturating_sub((now - self.since) * self.rate)
    }
}

/// `token` and `leaky` use the buckets. The other algorithms use `hits`.
#[derive(Clone, Default)]
pub(super) struct ModelCounter {
    /// Every unit that was recorded and not given back.
    hits: Vec<Hit>,
    bucket: Bucket,
    /// The bucket as each reservation's hit left it.
    buckets_after: HashMap<Serial, Bucket>,
}

impl ModelCounter {
    pub(super) fn used(&self, limit: &Limit, now: Micros) -> u128 {
        if is_bucket(limit) {
            return self.bucket.level_at(now).div_ceil(window_length(limit));
        }
        let mut used = self.current_units(now);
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
        self.bucket.level_at(now).div_ceil(self.bucket.rate * 1000) as u64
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
            self.set_level(self.bucket.level_at(now), limit, now);
        }
    }

    pub(super) fn add(&mut self, limit: &Limit, cost: u128, holder: Option<Holder>, now: Micros) {
        if cost == 0 {
            return;
        }
        let reservation = holder.map(|holder| holder.serial);
        if is_bucket(limit) {
            let level = self.bucket.level_at(now) + cost * window_length(limit);
            self.set_level(level, limit, now);
            if let Some(serial) = reservation {
                self.buckets_after.insert(serial, self.bucket);
            }
            return;
        }
        let running = self
            .hits
            .iter()
            .find(|hit| now < hit.ends_at && hit.units > 0);
        let ends_at = match (limit.algorithm(), running) {
            (Algorithm::Concurrent, _) => holder.unwrap().lapses_at,
            (Algorithm::Log, _) => now + window_length(limit),
            (_, Some(running)) => running.ends_at,
            (_, None) => next_edge(limit, now),
        };
        self.hits.push(Hit {
            ends_at,
            units: cost.min(MAX_USAGE - self.current_units(now)),
            reservation,
        });
    }

    pub(super) fn refund(&mut self, limit: &Limit, cost: u128, now: Micros) {
        if is_bucket(limit) {
            self.lower_level(cost * window_length(limit), now);
        } else {
            self.remove_newest(cost, |hit| now < hit.ends_at);
        }
    }

    /// Gives back up to `units` of what a reservation's hit took.
    pub(super) fn give_back(&mut self, limit: &Limit, serial: Serial, units: u128, now: Micros) {
        if let Some(undisturbed) = self.buckets_after.get(&serial) {
            let still_lacking = undisturbed.level_at(now);
            self.lower_level(still_lacking.min(units * window_length(limit)), now);
            return;
        }
        let is_own = |hit: &Hit| hit.reservation == Some(serial);
        let Some(own) = self.hits.iter().find(|hit| is_own(hit)) else {
            return;
        };
        if matches!(limit.algorithm(), Algorithm::Fixed | Algorithm::Sliding) {
            // A window is one number, so a refund was not from any one of its hits.
            let window_end = own.ends_at;
            self.remove_newest(units, |hit| hit.ends_at == window_end);
        } else {
            self.remove_newest(units, is_own);
        }
    }

    /// Makes the places of a reservation come free at another time.
    pub(super) fn move_lease(&mut self, serial: Serial, lapses_at: Micros) {
        for hit in &mut self.hits {
            if hit.reservation == Some(serial) {
                hit.ends_at = lapses_at;
            }
        }
    }

    fn remove_newest(&mut self, mut units: u128, is_eligible: impl Fn(&Hit) -> bool) {
        for hit in self.hits.iter_mut().rev() {
            if is_eligible(hit) {
                let removed = units.min(hit.units);
                hit.units -= removed;
                units -= removed;
            }
        }
    }

    fn set_level(&mut self, level: u128, limit: &Limit, now: Micros) {
        let rate = u128::from(limit.count());
        self.bucket = Bucket {
            level: level
                .min(MAX_USAGE * window_length(limit))
                .min(CENTURY * rate),
            since: now,
            rate,
        };
    }

    fn lower_level(&mut self, amount: u128, now: Micros) {
        self.bucket.level = self.bucket.level_at(now).saturating_sub(amount);
        self.bucket.since = now;
    }

    fn current_units(&self, now: Micros) -> u128 {
        let hits = self.hits.iter().filter(|hit| now < hit.ends_at);
        hits.map(|hit| hit.units).sum()
    }

    /// The units in the window before the current one. Only `sliding` remembers them.
    fn previous_units(&self, limit: &Limit, now: Micros) -> u128 {
        if limit.algorithm() != Algorithm::Sliding {
            return 0;
        }
        let current_start = now - now % window_length(limit);
        let hits = self.hits.iter().filter(|hit| hit.ends_at == current_start);
        hits.map(|hit| hit.units).sum()
    }
}

fn is_bucket(limit: &Limit) -> bool {
    matches!(limit.algorithm(), Algorithm::Token | Algorithm::Leaky)
}

fn window_length(limit: &Limit) -> Micros {
    let ms = limit
        .window()
        .as_millis()
        .expect("a month has no one length");
    Micros::from(ms) * 1000
}
