//! The commands as the manual states them, as plainly as possible. Nothing is solved for: a wait is
//! found by searching for the first millisecond at which the hit passes.

use std::collections::HashMap;

use tollgate_core::{Algorithm, Decision, Limit, Operation, Request, Wait};

const MAX_USAGE: u128 = 10_u128.pow(18);
const CENTURY_US: u128 = 36_525 * 86_400_000_000;

#[derive(Clone, Default)]
struct Counter {
    /// Every unit that was recorded and not refunded, with its time.
    hits: Vec<(u128, u128)>,
    /// A bucket's usage times its window, as of `since`, and the limit that drains it.
    level: u128,
    since: u128,
    rate: u128,
}

fn window_us(limit: &Limit) -> u128 {
    u128::from(limit.window().as_millis().unwrap()) * 1000
}

fn is_bucket(limit: &Limit) -> bool {
    matches!(limit.algorithm(), Algorithm::Token | Algorithm::Leaky)
}

/// The fewest whole milliseconds after `now` at which `holds`, which then goes on holding.
fn first_ms(now: u128, holds: impl Fn(u128) -> bool) -> u64 {
    let (mut low, mut high) = (0, CENTURY_US / 1000);
    assert!(holds(now + high * 1000));
    while low < high {
        let middle = (low + high) / 2;
        if holds(now + middle * 1000) {
            high = middle
        } else {
            low = middle + 1
        }
    }
    low as u64
}

impl Counter {
    fn level(&self, t: u128) -> u128 {
        self.level.saturating_sub((t - self.since) * self.rate)
    }

    fn set_level(&mut self, level: u128, limit: &Limit, t: u128) {
        (self.rate, self.since) = (limit.count().into(), t);
        self.level = level
            .min(MAX_USAGE * window_us(limit))
            .min(CENTURY_US * self.rate);
    }

    fn sum(&self, counts: impl Fn(u128) -> bool) -> u128 {
        self.hits
            .iter()
            .filter(|(at, _)| counts(*at))
            .map(|(_, units)| units)
            .sum()
    }

    /// Whether a hit at `at` is in the current window, or for a log in the last.
    fn is_current(limit: &Limit, at: u128, t: u128) -> bool {
        let w = window_us(limit);
        if limit.algorithm() == Algorithm::Log {
            at + w > t
        } else {
            at / w == t / w
        }
    }

    fn previous(&self, limit: &Limit, t: u128) -> u128 {
        let w = window_us(limit);
        self.sum(|at| limit.algorithm() == Algorithm::Sliding && at / w + 1 == t / w)
    }

    fn used(&self, limit: &Limit, t: u128) -> u128 {
        let w = window_us(limit);
        let current = self.sum(|at| Counter::is_current(limit, at, t));
        self.level(t).div_ceil(w) + current + self.previous(limit, t) * (w - t % w) / w
    }

    fn is_unused(&self, limit: &Limit, t: u128) -> bool {
        self.used(limit, t) + self.previous(limit, t) == 0
    }

    fn hold_ms(&self, limit: &Limit, t: u128) -> u64 {
        let queued = limit.algorithm() == Algorithm::Leaky && limit.count() > 0;
        if queued {
            self.level(t).div_ceil(self.rate * 1000) as u64
        } else {
            0
        }
    }

    fn wait(&self, limit: &Limit, cost: u64, max_wait_ms: Option<u64>, now: u128) -> Wait {
        let passes = |t| {
            self.used(limit, t) + u128::from(cost) <= limit.capacity().into()
                && max_wait_ms.is_none_or(|most| self.hold_ms(limit, t) <= most)
        };
        match limit.capacity() {
            capacity if cost > capacity => Wait::NEVER,
            0 => Wait::NONE,
            _ => Wait::from_ms(first_ms(now, passes)),
        }
    }

    fn add(&mut self, limit: &Limit, cost: u128, t: u128) {
        if is_bucket(limit) {
            self.set_level(self.level(t) + cost * window_us(limit), limit, t);
        } else {
            self.hits.push((
                t,
                cost.min(MAX_USAGE - self.sum(|at| Counter::is_current(limit, at, t))),
            ));
        }
    }

    fn refund(&mut self, limit: &Limit, mut cost: u128, t: u128) {
        if is_bucket(limit) {
            self.set_level(
                self.level(t).saturating_sub(cost * window_us(limit)),
                limit,
                t,
            );
        }
        for (_, units) in self
            .hits
            .iter_mut()
            .rev()
            .filter(|(at, _)| Counter::is_current(limit, *at, t))
        {
            let back = cost.min(*units);
            (*units, cost) = (*units - back, cost - back);
        }
    }
}

/// One key.
#[derive(Default)]
pub(crate) struct Model {
    counters: HashMap<Limit, Counter>,
    banned_until: u128,
    strikes: u64,
    strikes_until: u128,
}

/// The same for all limits that share a counter.
fn identity(limit: &Limit) -> Limit {
    Limit::new(limit.algorithm(), 1, limit.window())
        .unwrap()
        .with_name([b"-", limit.name()].concat())
        .unwrap()
}

impl Model {
    pub(crate) fn decide(&mut self, operation: Operation, request: &Request, t: u128) -> Decision {
        let limits = request.limits();
        let mut counters: Vec<_> = limits
            .iter()
            .map(|limit| {
                self.counters
                    .get(&identity(limit))
                    .cloned()
                    .unwrap_or_default()
            })
            .collect();
        let change = |counters: &mut [Counter], apply: fn(&mut Counter, &Limit, u128, u128)| {
            for (counter, limit) in counters
                .iter_mut()
                .zip(limits)
                .filter(|(_, limit)| limit.count() > 0)
            {
                apply(counter, limit, request.cost_on(limit).into(), t);
            }
        };
        change(&mut counters, |counter, limit, _, t| {
            counter.set_level(counter.level(t), limit, t)
        });
        match operation {
            Operation::Charge => change(&mut counters, Counter::add),
            Operation::Refund => change(&mut counters, Counter::refund),
            Operation::Hit | Operation::Peek => {}
        }
        let each = || counters.iter().zip(limits);
        let waits: Vec<_> = each()
            .map(|(counter, limit)| match operation {
                Operation::Hit | Operation::Peek => {
                    counter.wait(limit, request.cost_on(limit), request.max_wait_ms(), t)
                }
                Operation::Charge | Operation::Refund => counter.wait(limit, 1, None, t),
            })
            .collect();
        let hold = Wait::from_ms(
            each()
                .map(|(counter, limit)| counter.hold_ms(limit, t))
                .max()
                .unwrap(),
        );
        let wait = *waits.iter().max().unwrap();
        let allowed = wait == Wait::NONE;
        if operation == Operation::Hit && t >= self.banned_until {
            match request.ban() {
                _ if allowed => change(&mut counters, Counter::add),
                Some(policy) => self.strike(policy.arguments(), t),
                None => {}
            }
        }
        let reports = counters
            .iter()
            .zip(limits)
            .enumerate()
            .map(|(index, (counter, limit))| Decision {
                allowed,
                limit: limit.capacity(),
                remaining: u128::from(limit.capacity()).saturating_sub(counter.used(limit, t))
                    as u64,
                wait: if allowed { hold } else { wait },
                reset_ms: if limit.count() == 0 {
                    0
                } else {
                    first_ms(t, |t| counter.is_unused(limit, t))
                },
                which: Some(index as u8),
            });
        let decision = if t < self.banned_until {
            let reset_ms = first_ms(t, |t| t >= self.banned_until);
            let wait = wait.max(Wait::from_ms(reset_ms));
            Decision {
                allowed: false,
                limit: limits[0].capacity(),
                remaining: 0,
                wait,
                reset_ms,
                which: None,
            }
        } else if allowed {
            reports
                .min_by_key(|report| (report.remaining, u64::MAX - report.reset_ms, report.which))
                .unwrap()
        } else {
            reports
                .zip(&waits)
                .find(|(_, its_wait)| **its_wait == wait)
                .unwrap()
                .0
        };
        if operation != Operation::Peek {
            self.counters
                .extend(limits.iter().map(identity).zip(counters));
        }
        decision
    }

    fn strike(&mut self, [strikes, within_ms, duration_ms]: [u64; 3], t: u128) {
        if t >= self.strikes_until {
            (self.strikes, self.strikes_until) = (0, t + u128::from(within_ms) * 1000);
        }
        self.strikes += 1;
        if self.strikes >= strikes {
            self.strikes_until = 0;
            self.ban(duration_ms, t);
        }
    }

    pub(crate) fn ban(&mut self, duration_ms: u64, t: u128) -> u64 {
        self.banned_until = self.banned_until.max(t + u128::from(duration_ms) * 1000);
        first_ms(t, |t| t >= self.banned_until)
    }

    pub(crate) fn unban(&mut self, t: u128) -> bool {
        self.strikes_until = 0;
        t < std::mem::take(&mut self.banned_until)
    }

    pub(crate) fn reset(&mut self, t: u128) -> usize {
        self.counters
            .drain()
            .filter(|(limit, counter)| !counter.is_unused(limit, t))
            .count()
    }

    pub(crate) fn ttl_ms(&self, t: u128) -> Option<u64> {
        let gone = |t| {
            t >= self.banned_until.max(self.strikes_until)
                && self
                    .counters
                    .iter()
                    .all(|(limit, counter)| counter.is_unused(limit, t))
        };
        (!gone(t)).then(|| first_ms(t, gone))
    }
}
