//! What a caller asks of one key.

use crate::{Algorithm, BanPolicy, InvalidLimit, Limit, MAX_AMOUNT, MAX_DURATION_MS, MAX_LIMITS};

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
}

impl Request {
    /// A request of cost 1 on one limit.
    pub fn new(limit: Limit) -> Request {
        Request {
            limits: vec![limit],
            cost: 1,
            max_wait_ms: None,
            ban: None,
        }
    }

    /// Resets this request to what [`Request::new`] gives, and reuses its allocation.
    #[inline]
    pub fn restart(&mut self, limit: Limit) {
        self.limits.clear();
        self.limits.push(limit);
        self.cost = 1;
        self.max_wait_ms = None;
        self.ban = None;
    }

    /// Adds a limit.
    pub fn push(&mut self, limit: Limit) -> Result<(), InvalidLimit> {
        if self.limits.len() == MAX_LIMITS {
            return Err(InvalidLimit::TooManyLimits);
        }
        if self.limits.iter().any(|other| other.same_counter(&limit)) {
            return Err(InvalidLimit::SameCounter);
        }
        self.limits.push(limit);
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
}
