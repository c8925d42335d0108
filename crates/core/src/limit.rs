//! One limit, validated as it is built.

use arrayvec::ArrayVec;

use crate::{
    Algorithm, InvalidLimit, MAX_AMOUNT, MAX_DRAIN_MS, MAX_NAME_BYTES, Start, Time, Window,
    same_bytes, takes_burst, window_end_at,
};

/// So many units per window, counted by one algorithm.
///
/// The algorithm, the window and the name identify a key's counter. The count and the burst do not,
/// so a client whose plan changes keeps its usage. The window of a `concurrent` limit is its lease,
/// and is no part of its identity either.
///
/// ```
/// # use {std::time::Duration, tollgate_core::{Algorithm, Limit}};
/// let minute = Duration::from_secs(60).try_into()?;
/// let limit = Limit::new(Algorithm::Token, 100, minute)?.with_burst(20)?;
/// assert_eq!(limit, "100/min token burst 20".parse()?);
///
/// let tokens = limit.with_name("tokens")?.with_units(12)?;
/// assert_eq!((tokens.algorithm(), tokens.window().as_millis()), (Algorithm::Token, Some(60_000)));
/// assert_eq!((tokens.count(), tokens.capacity(), tokens.units()), (100, 20, Some(12)));
/// assert_eq!(tokens.name(), b"tokens");
/// # Ok::<(), tollgate_core::InvalidLimit>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Limit {
    algorithm: Algorithm,
    window: Window,
    count: u64,
    capacity: u64,
    units: Option<u64>,
    start: Option<Start>,
    name: ArrayVec<u8, MAX_NAME_BYTES>,
}

impl Limit {
    /// `count` units per `window`.
    #[inline]
    pub fn new(algorithm: Algorithm, count: u64, window: Window) -> Result<Limit, InvalidLimit> {
        if count > MAX_AMOUNT {
            return Err(InvalidLimit::Count);
        }
        if window == Window::MONTH && algorithm != Algorithm::Fixed {
            return Err(InvalidLimit::Month);
        }
        if window == Window::YEAR && algorithm != Algorithm::Fixed {
            return Err(InvalidLimit::Year);
        }
        Ok(Limit {
            algorithm,
            window,
            count,
            capacity: count,
            units: None,
            start: None,
            name: ArrayVec::new(),
        })
    }

    /// Sets the size of a `token` bucket or a `leaky` queue, which is otherwise the count.
    pub fn with_burst(mut self, burst: u64) -> Result<Limit, InvalidLimit> {
        if !takes_burst(self.algorithm) {
            return Err(InvalidLimit::BurstAlgorithm);
        }
        if !(1..=MAX_AMOUNT).contains(&burst) {
            return Err(InvalidLimit::Burst);
        }
        // A limit of 0 denies everything, whatever its burst.
        if self.count == 0 {
            return Ok(self);
        }
        // Refilling takes burst * window / count. Both sides are multiplied by count.
        let refill = u128::from(burst) * u128::from(self.window.micros());
        let longest_refill = u128::from(self.count) * u128::from(MAX_DRAIN_MS * 1000);
        if refill > longest_refill {
            return Err(InvalidLimit::BurstRefill);
        }
        self.capacity = burst;
        Ok(self)
    }

    /// Names the counter, to keep it apart from others with the same algorithm and window.
    #[inline]
    pub fn with_name(mut self, name: impl AsRef<[u8]>) -> Result<Limit, InvalidLimit> {
        let name = name.as_ref();
        if name.is_empty() {
            return Err(InvalidLimit::Name);
        }
        self.name = ArrayVec::try_from(name).map_err(|_| InvalidLimit::Name)?;
        Ok(self)
    }

    /// Sets the cost on this limit, in place of the request's.
    pub fn with_units(mut self, units: u64) -> Result<Limit, InvalidLimit> {
        if units > MAX_AMOUNT {
            return Err(InvalidLimit::Units);
        }
        self.units = Some(units);
        Ok(self)
    }

    /// Moves the edges of a `fixed` window. A window that is running keeps its end.
    pub fn with_start(mut self, start: Start) -> Result<Limit, InvalidLimit> {
        if self.algorithm != Algorithm::Fixed {
            return Err(InvalidLimit::StartAlgorithm);
        }
        self.start = Some(start);
        Ok(self)
    }

    /// How it counts.
    #[inline]
    pub fn algorithm(&self) -> Algorithm {
        self.algorithm
    }

    /// The period that it counts over.
    #[inline]
    pub fn window(&self) -> Window {
        self.window
    }

    /// Units per window.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The most units in use at once: the burst if there is one, else the count.
    #[inline]
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The cost on this limit, if it has one of its own.
    #[inline]
    pub fn units(&self) -> Option<u64> {
        self.units
    }

    /// The counter's name, which is empty if it has none.
    #[inline]
    pub fn name(&self) -> &[u8] {
        &self.name
    }

    /// Where its windows start, if that is not at multiples of their length.
    #[inline]
    pub fn start(&self) -> Option<&Start> {
        self.start.as_ref()
    }

    /// When a window that is opened at `now` ends.
    #[inline]
    pub(crate) fn window_end(&self, now: Time) -> Time {
        match &self.start {
            Some(start) => start.window_end(self.window, now),
            None => window_end_at(self.window, now),
        }
    }

    #[inline]
    pub(crate) fn same_counter(&self, other: &Limit) -> bool {
        let same_window = self.window == other.window || self.algorithm == Algorithm::Concurrent;
        self.algorithm == other.algorithm && same_window && same_bytes(&self.name, &other.name)
    }
}

/// A limit on the same counter as `limit`, with a new count and capacity.
///
/// The count never grows. If `capacity` is not a valid burst for the limit, the count is used.
///
/// ```
/// # use tollgate_core::{Limit, resize_limit};
/// let bucket: Limit = "100/min token burst 20".parse()?;
/// assert_eq!(resize_limit(&bucket, 50, 10), "50/min token burst 10".parse()?);
///
/// let fixed: Limit = "100/min fixed".parse()?;
/// assert_eq!(resize_limit(&fixed, 200, 10), fixed);
/// # Ok::<(), tollgate_core::InvalidLimit>(())
/// ```
pub fn resize_limit(limit: &Limit, count: u64, capacity: u64) -> Limit {
    let count = count.min(limit.count);
    let without_burst = Limit {
        count,
        capacity: count,
        ..limit.clone()
    };
    let with_burst = without_burst.clone().with_burst(capacity);
    with_burst.unwrap_or(without_burst)
}
