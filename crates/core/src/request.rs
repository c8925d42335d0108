//! What a caller asks of one key, or of several together.

use arrayvec::ArrayVec;

use crate::{
    Algorithm, BanPolicy, DEFAULT_KEEP_MS, InvalidLimit, Limit, MAX_AMOUNT, MAX_DURATION_MS,
    MAX_ID_BYTES, MAX_LIMITS, Window, check_id, check_key,
};

/// What to do with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Record the cost if every limit has room for it.
    Hit,
    /// Say what a hit would get.
    Peek,
    /// Record the cost, room or not.
    Charge,
    /// Give the cost back.
    Refund,
}

/// Limits that are judged together, all or nothing, and the options that apply to all of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    limits: Vec<Limit>,
    cost: u64,
    max_wait_ms: Option<u64>,
    ban: Option<BanPolicy>,
    /// Whether it has no id, no other key and no `concurrent` limit.
    is_simple: bool,
    wants_all: bool,
    /// Empty if it has none.
    id: ArrayVec<u8, MAX_ID_BYTES>,
    keep_ms: Option<u64>,
    other_keys: Vec<OtherKey>,
}

/// A key that a request's limits are on, from one of them up to the next such key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct OtherKey {
    first_limit: usize,
    key: Box<[u8]>,
}

impl Request {
    /// A request of cost 1 on one limit.
    pub fn new(limit: Limit) -> Request {
        Request {
            is_simple: limit.algorithm() != Algorithm::Concurrent,
            limits: vec![limit],
            cost: 1,
            max_wait_ms: None,
            ban: None,
            wants_all: false,
            id: ArrayVec::new(),
            keep_ms: None,
            other_keys: Vec::new(),
        }
    }

    /// A request to parse another into.
    pub fn placeholder() -> Request {
        Request::new(Limit::new(Algorithm::Fixed, 0, Window::MONTH).expect("a valid limit"))
    }

    /// Resets this request to what [`Request::new`] gives, and reuses its allocation.
    #[inline]
    pub fn restart(&mut self, limit: Limit) {
        self.is_simple = limit.algorithm() != Algorithm::Concurrent;
        self.limits.clear();
        self.limits.push(limit);
        self.cost = 1;
        self.max_wait_ms = None;
        self.ban = None;
        self.wants_all = false;
        self.id.clear();
        self.keep_ms = None;
        self.other_keys.clear();
    }

    /// Adds a limit, on the same key as the one before it.
    #[inline]
    pub fn push(&mut self, limit: Limit) -> Result<(), InvalidLimit> {
        self.check_room_for(&limit, self.other_key_of(self.limits.len()))?;
        self.is_simple &= limit.algorithm() != Algorithm::Concurrent;
        self.limits.push(limit);
        Ok(())
    }

    /// Adds a limit on another key. Later limits are on that key too.
    pub fn push_on_key(&mut self, key: &[u8], limit: Limit) -> Result<(), InvalidLimit> {
        check_key(key)?;
        self.check_room_for(&limit, Some(key))?;
        self.is_simple = false;
        self.other_keys.push(OtherKey {
            first_limit: self.limits.len(),
            key: key.into(),
        });
        self.limits.push(limit);
        Ok(())
    }

    #[inline]
    fn check_room_for(&self, limit: &Limit, key: Option<&[u8]>) -> Result<(), InvalidLimit> {
        if self.limits.len() == MAX_LIMITS {
            return Err(InvalidLimit::TooManyLimits);
        }
        for (index, other) in self.limits.iter().enumerate() {
            if other.same_counter(limit) && self.other_key_of(index) == key {
                return Err(InvalidLimit::SameCounter);
            }
        }
        Ok(())
    }

    /// Checks that the limits and options go together, for this operation on this first key.
    pub fn check(&self, operation: Operation, first_key: &[u8]) -> Result<(), InvalidLimit> {
        let is_concurrent = |limit: &Limit| limit.algorithm() == Algorithm::Concurrent;
        let has_concurrent = self.limits.iter().any(is_concurrent);
        let has_other_keys = !self.other_keys.is_empty();
        match operation {
            Operation::Hit if has_concurrent && self.id.is_empty() => {
                Err(InvalidLimit::ConcurrentWithoutId)
            }
            Operation::Hit if has_other_keys && self.ban.is_some() => Err(InvalidLimit::BanWithKey),
            Operation::Hit | Operation::Peek => self.check_first_key(first_key),
            Operation::Charge | Operation::Refund if has_concurrent => {
                Err(InvalidLimit::ConcurrentCharge)
            }
            Operation::Charge | Operation::Refund if has_other_keys => {
                Err(InvalidLimit::KeyOperation)
            }
            Operation::Charge | Operation::Refund => Ok(()),
        }
    }

    /// The first key may be named again as another key, but none of its counters may.
    fn check_first_key(&self, first_key: &[u8]) -> Result<(), InvalidLimit> {
        for (index, limit) in self.limits.iter().enumerate() {
            if self.other_key_of(index) != Some(first_key) {
                continue;
            }
            let on_first_key = &self.limits[..self.other_keys[0].first_limit];
            if on_first_key.iter().any(|other| other.same_counter(limit)) {
                return Err(InvalidLimit::SameCounter);
            }
        }
        Ok(())
    }

    /// Sets the cost on each limit that has no units of its own.
    pub fn set_cost(&mut self, cost: u64) -> Result<(), InvalidLimit> {
        if cost > MAX_AMOUNT {
            return Err(InvalidLimit::Cost);
        }
        self.cost = cost;
        Ok(())
    }

    /// Denies a hit that a `leaky` limit would hold for longer than this.
    pub fn set_max_wait_ms(&mut self, ms: u64) -> Result<(), InvalidLimit> {
        if ms > MAX_DURATION_MS {
            return Err(InvalidLimit::MaxWait);
        }
        let is_leaky = |limit: &Limit| limit.algorithm() == Algorithm::Leaky;
        if !self.limits.iter().any(is_leaky) {
            return Err(InvalidLimit::MaxWaitAlgorithm);
        }
        self.max_wait_ms = Some(ms);
        Ok(())
    }

    /// Replaces each limit. `map` must return a limit on the same counter.
    pub fn map_limits(&mut self, map: impl Fn(&Limit) -> Limit) {
        for limit in &mut self.limits {
            *limit = map(limit);
        }
    }

    /// Makes each denial a strike toward a ban.
    pub fn set_ban(&mut self, ban: BanPolicy) {
        self.ban = Some(ban);
    }

    /// Makes an allowed hit leave a reservation with this id. Other operations ignore it.
    pub fn set_id(&mut self, id: &[u8]) -> Result<(), InvalidLimit> {
        check_id(id)?;
        self.id = ArrayVec::try_from(id).expect("its length was checked");
        self.is_simple = false;
        Ok(())
    }

    /// Makes a reservation last at least this long.
    pub fn set_keep_ms(&mut self, ms: u64) -> Result<(), InvalidLimit> {
        Window::from_millis(ms).map_err(|_| InvalidLimit::Keep)?;
        self.keep_ms = Some(ms);
        Ok(())
    }

    /// Asks for the status of every limit in the reply.
    pub fn set_wants_all(&mut self) {
        self.wants_all = true;
    }

    /// The limits: at least one.
    #[inline]
    pub fn limits(&self) -> &[Limit] {
        &self.limits
    }

    /// The cost on each limit that has no units of its own.
    pub fn cost(&self) -> u64 {
        self.cost
    }

    /// The cost on one of the limits.
    #[inline]
    pub fn cost_on(&self, limit: &Limit) -> u64 {
        limit.units().unwrap_or(self.cost)
    }

    /// The longest acceptable hold.
    #[inline]
    pub fn max_wait_ms(&self) -> Option<u64> {
        self.max_wait_ms
    }

    /// When denials earn a ban.
    #[inline]
    pub fn ban(&self) -> Option<&BanPolicy> {
        self.ban.as_ref()
    }

    /// The id of the reservation that a hit leaves.
    pub fn id(&self) -> Option<&[u8]> {
        if self.id.is_empty() {
            None
        } else {
            Some(&self.id)
        }
    }

    /// The least time that a reservation lasts, if one was set.
    pub fn keep_ms(&self) -> Option<u64> {
        self.keep_ms
    }

    /// How long a reservation lasts: the longest of the time that was set and the leases.
    pub fn reservation_ms(&self) -> u64 {
        let mut longest = self.keep_ms;
        for limit in &self.limits {
            if limit.algorithm() == Algorithm::Concurrent {
                longest = longest.max(limit.window().as_millis());
            }
        }
        longest.unwrap_or(DEFAULT_KEEP_MS)
    }

    /// Whether the reply has the status of every limit.
    #[inline]
    pub fn wants_all(&self) -> bool {
        self.wants_all
    }

    /// The key of the limit at `index`, or `None` if that is the request's first key.
    #[inline]
    pub fn other_key_of(&self, index: usize) -> Option<&[u8]> {
        let mut keys = self.other_keys.iter();
        Some(&keys.rfind(|other| other.first_limit <= index)?.key)
    }

    /// The keys after the first, as they were added. One may be repeated.
    #[inline]
    pub fn other_keys(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.other_keys.iter().map(|other| &*other.key)
    }

    /// Whether it has no id, no other key and no `concurrent` limit.
    #[inline]
    pub fn is_simple(&self) -> bool {
        self.is_simple
    }

    /// Whether it may leave state that the first release cannot hold.
    #[inline]
    pub fn needs_format_2(&self) -> bool {
        let is_new = |limit: &Limit| limit.start().is_some() || limit.window() == Window::YEAR;
        !self.id.is_empty() || self.limits.iter().any(is_new)
    }
}
